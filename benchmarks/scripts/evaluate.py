"""RUN DATA: the model and its three rivals, scored by pykdtree and POT on all cores. Prints the means."""

import json
import sys

import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from benchmarks.neighbour_peers import SEARCHES, map_clouds, peer_chamfer
from pcgen.runs.checkpoint import load_checkpoint

from .networks import clouds_and_codes, shown, textbook

sys.modules.update(dict.fromkeys(["geomloss", "pykeops", "sklearn"]))  # POT would take seconds to load them.
import ot  # noqa: E402

THRESHOLD = 0.01


def scores(output: Tensor, truth: Tensor) -> dict[str, float]:
    found = SEARCHES["pykdtree, pooled"]([(output, truth), (truth, output)], 1)
    distances = torch.stack([each[..., 0] for each, _ in found])  # (2, B, N)
    precision, recall = (distances < THRESHOLD).float().mean(2)
    matched = map_clouds(
        lambda a, b: ot.emd2([], [], cdist(a, b), numItermax=10**9),
        output.numpy(),
        truth.numpy(),
        pooled=True,
    )
    return {
        "chamfer_l2": distances.square().mean(2).sum(0).mean().item(),
        "emd": sum(matched) / len(matched),
        "fscore": (2 * precision * recall / (precision + recall)).nan_to_num().mean().item(),
    }


def medoid(clouds: Tensor) -> Tensor:
    """Of at most 128 clouds, which pcgen compares on their first 512 points."""
    first, second = torch.triu_indices(len(clouds), len(clouds), 1)
    distances = peer_chamfer(clouds[first, :512], clouds[second, :512]).repeat(2)
    return clouds[torch.cat([first, second]).bincount(distances).argmin()]


model, data = textbook(load_checkpoint(sys.argv[1]).model), torch.load(sys.argv[2], mmap=True)
train, test = data["train"], data["test"]
count = test["truth"].shape[1]
outputs, codes = clouds_and_codes(model, test["image"], count)
with torch.no_grad():
    known = torch.cat([model.encoder(shown(batch, count)) for batch in train["image"].split(32)])
nearest = torch.cdist(codes.double(), known.double()).argmin(1)
typical = torch.stack([medoid(train["truth"][train["label"] == label]) for label in train["label"].unique()])
rows = {
    "model": outputs,
    "typical": typical[test["label"]],
    "floor": test["second_sample"],
    "retrieval": train["truth"][nearest],
}
print(json.dumps({who: scores(clouds, test["truth"]) for who, clouds in rows.items()}))
