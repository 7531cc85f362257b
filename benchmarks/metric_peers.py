"""Each metric as a careful user of pykdtree, POT and SciPy would write it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from pykdtree.kdtree import KDTree
from scipy.spatial.distance import jensenshannon
from torch import Tensor

from pcgen.metrics.pairs import DEFAULT_THRESHOLD

from .neighbour_peers import Pair, Search, map_clouds


def _fscore(there: Pair, back: Pair) -> Tensor:
    precision, recall = ((side[0] < DEFAULT_THRESHOLD).float().mean(1) for side in (there, back))
    return (2 * precision * recall / (precision + recall)).nan_to_num()


def _density_aware(distances: Tensor, indices: Tensor) -> Tensor:
    """One way, between clouds of one size."""
    hits = torch.zeros_like(distances).scatter_add_(1, indices, torch.ones_like(distances))
    return (1 - torch.exp(-1000 * distances.square()) / hits.gather(1, indices)).mean(1)


# From the distances and indices of the nearest points, each way
FORMULAS: dict[str, Callable[..., Tensor]] = {
    "chamfer_l2": lambda there, back: there[0].square().mean(1) + back[0].square().mean(1),
    "chamfer_l1": lambda there, back: (there[0].mean(1) + back[0].mean(1)) / 2,
    "fscore": _fscore,
    "dcd": lambda there, back: (_density_aware(*there) + _density_aware(*back)) / 2,
    "hausdorff": lambda there, back: there[0].amax(1).maximum(back[0].amax(1)),
    "fidelity": lambda back: back[0].square().mean(1),
}


def pair_scores(search: Search, names: Sequence[str], output: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """One search serves all `names`. Fidelity comes alone, and needs only one direction."""
    pairs = [(truth, output)] if "fidelity" in names else [(output, truth), (truth, output)]
    found = [(distances[..., 0], indices[..., 0]) for distances, indices in search(pairs, 1)]
    return {name: FORMULAS[name](*found) for name in names}


def chamfer_matrix(clouds: Tensor) -> np.ndarray:
    """Each cloud's tree is built once, and is asked about all the clouds in one call."""
    queries = clouds.numpy().reshape(-1, 3)

    def to_cloud(cloud: np.ndarray) -> np.ndarray:
        return KDTree(cloud).query(queries, sqr_dists=True)[0].reshape(len(clouds), -1).mean(1)

    one_way = np.stack(map_clouds(to_cloud, clouds.numpy(), pooled=True))
    return one_way + one_way.T


def pairwise_matrix(distance: Callable[[Tensor, Tensor], Tensor], clouds: Tensor) -> np.ndarray:
    rows, columns = np.triu_indices(len(clouds), 1)
    matrix = np.zeros((len(clouds), len(clouds)))
    matrix[rows, columns] = distance(clouds[rows], clouds[columns]).numpy()
    return matrix + matrix.T


def set_scores(matrix_of: Callable[[Tensor], np.ndarray], samples: Tensor, references: Tensor) -> list[float]:
    """MMD, coverage and 1-NNA."""
    matrix, count = matrix_of(torch.cat([samples, references])), len(samples)
    np.fill_diagonal(matrix, np.inf)
    across, is_sample = matrix[:count, count:], np.arange(len(matrix)) < count
    return [
        float(across.min(0).mean()),
        len(set(across.argmin(1))) / len(references),
        float(np.mean(is_sample[matrix.argmin(1)] == is_sample)),
    ]


def jsd(samples: Tensor, references: Tensor) -> list[float]:
    """On a grid of 28 nodes a side, inside the unit ball."""
    nodes = np.stack(np.meshgrid(*[np.linspace(-1, 1, 28, dtype=np.float32)] * 3), -1).reshape(-1, 3)
    tree = KDTree(nodes[np.linalg.norm(nodes, axis=1) <= 1])
    nearest = (tree.query(clouds.numpy().reshape(-1, 3))[1] for clouds in (samples, references))
    return [float(jensenshannon(*(np.bincount(each, minlength=tree.n) for each in nearest), base=2) ** 2)]
