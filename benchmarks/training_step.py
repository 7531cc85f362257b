"""A whole L-SHAP training step, from a batch to updated weights, beside the textbook step.

python -m benchmarks.training_step [--device cuda] [--only NAME]
"""

import argparse
import atexit
import copy
import os
import shutil
import tempfile
from collections.abc import Callable

import torch
from tabulate import tabulate
from torch import Tensor

import pcgen
from pcgen.data.framing import as_model_input
from pcgen.data.module import ShapeData
from pcgen.data.settings import DataSettings
from pcgen.data.trunk_cache import TrunkCache
from pcgen.nn.pretrained import without_pretrained_weights
from pcgen.runs.memory import keep_freed_memory
from pcgen.tasks import SelfReconstruction, SingleView

from .neighbour_peers import peer_chamfer
from .textbook import textbook_model
from .timing import median_seconds

BATCH, POINTS = 32, 2048
# The encoder, the side of its images, and the decoder's hidden widths.
SETTINGS = {
    "paper": ("vgg16_bn.tv_in1k", 224, (515, 256, 128)),
    "resnet": ("resnet18.a1_in1k", 224, (515, 256, 128)),
    "laptop": ("resnet18.a1_in1k", 128, (128, 128, 64)),
    "cloud": ("pointnet", 0, (515, 256, 128)),
}


def cdist_chamfer(a: Tensor, b: Tensor) -> Tensor:
    distances = torch.cdist(a, b)
    return distances.min(2).values.square().mean(1) + distances.min(1).values.square().mean(1)


def stepper(loss: Callable[[], Tensor], optimizer: torch.optim.Optimizer) -> Callable[[], Tensor]:
    def step() -> Tensor:
        optimizer.zero_grad()
        (value := loss()).backward()
        optimizer.step()
        return value.detach()

    return step


def pcgen_step(model: pcgen.Model, batch: dict[str, Tensor], cached: bool) -> Callable[[], Tensor]:
    """The task's own step. The first call fills the cache, and later ones read it from its file."""
    task = (SingleView if "image" in batch else SelfReconstruction)(copy.deepcopy(model))
    if cached and "image" in batch:
        task.slots = {row: slot for slot, row in enumerate(batch["row"].tolist())}
        task.caches = (TrunkCache(task.model.encoder, batch["image"].shape, views=10_000, budget_bytes=1e10),)
    return stepper(lambda: task.training_losses(batch)["loss"], task.configure_optimizers())


def textbook_step(model: pcgen.Model, batch: dict[str, Tensor]) -> Callable[[], Tensor]:
    plain, truth = textbook_model(model), batch["truth"]
    chamfer = peer_chamfer if truth.is_cpu else cdist_chamfer
    optimizer = torch.optim.Adam([parameter for parameter in plain.parameters() if parameter.requires_grad])

    def loss() -> Tensor:
        source = {"image": as_model_input(batch["image"])} if "image" in batch else {"points": truth}
        return chamfer(plain(pcgen.Inputs(**source, num_points=POINTS)).points, truth).mean()

    return stepper(loss, optimizer)


def compare(encoder: str, size: int, hidden: tuple[int, ...], device: str) -> dict[str, object]:
    settings = DataSettings("procedural:10", image_size=max(size, 16))
    shapes = ShapeData(settings, POINTS, images=size > 0).evaluation_set("train")
    batch = torch.utils.data.default_collate([shapes[index] for index in range(BATCH)])
    batch = {key: value.to(device) for key, value in batch.items()}
    with without_pretrained_weights():  # Their values do not change the time.
        model = pcgen.create_model("lshap", encoder=encoder, hidden=hidden).to(device)
    steps = {
        "textbook": textbook_step(model, batch),
        "cached": pcgen_step(model, batch, cached=True),
        "uncached": pcgen_step(model, batch, cached=False),
    }
    losses = [seeded(step) for step in steps.values()]
    for loss in losses[1:]:
        torch.testing.assert_close(loss, losses[0], rtol=0.02, atol=0)
    seconds = median_seconds(steps, rounds=5 if device == "cpu" else 15)
    return {
        "Encoder": f"{encoder}, {size} px" if size else encoder,
        "Widths": "-".join(map(str, hidden)),
        **{f"{name} (ms)": f"{1000 * each:,.1f}" for name, each in seconds.items()},
        "Ratio": f"{seconds['textbook'] / seconds['cached']:.2f}",
        "Without cache": f"{seconds['textbook'] / seconds['uncached']:.2f}",
    }


def seeded(step: Callable[[], Tensor]) -> Tensor:
    torch.manual_seed(0)
    return step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", choices=SETTINGS)
    args = parser.parse_args()
    keep_freed_memory()  # As `fit` does. The textbook step gains from it too.
    os.environ["PCGEN_CACHE"] = scratch = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, scratch)  # After KeOps, which writes its cache on exit.
    rows = [compare(*setting, args.device) for name, setting in SETTINGS.items() if args.only in (None, name)]
    print(tabulate(rows, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
