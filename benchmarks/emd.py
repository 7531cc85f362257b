"""The exact earth mover's distance against POT and SciPy, then the two soft distances.

The peers get every core too: both release the GIL, so the pairs are spread over threads. Their time includes
the matrix of distances that they need. At 8,192 points SciPy takes many minutes: use `--peers POT`.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from tabulate import tabulate
from torch import Tensor

from pcgen.ops import approxmatch, earth_movers_distance, sinkhorn_divergence

from .clouds import KINDS, cloud_pairs
from .timing import median_seconds

with redirect_stdout(None):  # Both import KeOps, which prints.
    import ot
    from geomloss import SamplesLoss

Distance = Callable[[Tensor, Tensor], Tensor]
SOLVERS: dict[str, Callable[[NDArray], float]] = {
    "POT": lambda costs: ot.emd2([], [], costs, numItermax=10**9),
    "SciPy": lambda costs: costs[linear_sum_assignment(costs)].mean(),
}


def solve_in_threads(solver: Callable[[NDArray], float], a: Tensor, b: Tensor) -> Tensor:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return torch.tensor(list(pool.map(lambda x, y: solver(cdist(x, y)), a.numpy(), b.numpy())))


def geomloss_by_pair(a: Tensor, b: Tensor) -> Tensor:
    """Given a batch, GeomLoss would share one diameter between the pairs."""
    return torch.stack([SamplesLoss()(x, y) for x, y in zip(a, b, strict=True)])


def race(
    rivals: dict[str, Distance], a: Tensor, b: Tensor, rounds: int
) -> tuple[dict[str, float], dict[str, Tensor]]:
    """Each rival's milliseconds per pair, and its values."""
    values = {}

    def run(name: str) -> None:
        values[name] = rivals[name](a, b)

    seconds = median_seconds({name: partial(run, name) for name in rivals}, rounds)
    return {name: 1000 * time / len(a) for name, time in seconds.items()}, values


def exact_row(a: Tensor, b: Tensor, peers: list[str]) -> dict[str, str]:
    rivals: dict[str, Distance] = {peer: partial(solve_in_threads, SOLVERS[peer]) for peer in peers}
    times, values = race({"pcgen": earth_movers_distance, **rivals}, a, b, 5 if a.shape[1] < 1024 else 1)
    excess = torch.stack([values["pcgen"] / values[peer] - 1 for peer in peers])
    if not -1e-6 <= excess.min() <= excess.max() <= 1e-3:
        raise SystemExit(f"The rivals disagree: {values}")
    ratio = min(times[peer] for peer in peers) / times["pcgen"]
    columns = {name: f"{time:.2f}" for name, time in times.items()}
    return {**columns, "ratio": f"{ratio:.1f}", "above optimum": f"{excess.max():.3%}"}


def soft_row(a: Tensor, b: Tensor) -> dict[str, str]:
    rivals = {"approxmatch": approxmatch, "Sinkhorn": sinkhorn_divergence, "GeomLoss": geomloss_by_pair}
    times, values = race(rivals, a, b, rounds=1)
    torch.testing.assert_close(values["Sinkhorn"], values["GeomLoss"], rtol=1e-3, atol=1e-6)
    columns = {name: f"{time:.2f}" for name, time in times.items()}
    return {**columns, "ratio": f"{times['GeomLoss'] / times['Sinkhorn']:.1f}"}


def print_table(title: str, rows: list[dict[str, str]]) -> None:
    table = tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True)
    print(
        f"{title}, in milliseconds per pair, with {torch.get_num_threads()} threads:\n\n{table}\n", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meshes", type=Path, help="a folder of OFF files; without it, shapes are generated")
    parser.add_argument("--points", type=int, nargs="*", default=[256, 1024, 2048])
    parser.add_argument("--soft-points", type=int, nargs="*", default=[2048])
    parser.add_argument("--soft-device", default="cpu")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--peers", nargs="+", choices=SOLVERS, default=list(SOLVERS))
    options = parser.parse_args()

    def rows(sizes: list[int], measure: Callable[..., dict[str, str]], device: str) -> list[dict[str, str]]:
        table = []
        for points in sizes:
            batch = max(1, 4096 // points) * torch.get_num_threads()
            for kind in options.kinds:
                a, b = (cloud.to(device) for cloud in cloud_pairs(kind, batch, points, options.meshes))
                table.append({"clouds": kind, "pairs x points": f"{batch} x {points:,}", **measure(a, b)})
        return table

    if options.points:
        print_table("Exact", rows(options.points, partial(exact_row, peers=options.peers), "cpu"))
    if options.soft_points:
        print_table(
            f"Soft, on {options.soft_device}", rows(options.soft_points, soft_row, options.soft_device)
        )


if __name__ == "__main__":
    main()
