"""Each folding decoder, forward and backward, beside its plain form. The encoder's codes are given.

A decoder passes if it is no slower, and its speed-up is at least 80% of what it saves in matrix arithmetic.

python -m benchmarks.decoders [--device cuda] [--only NAME] [--batch N]
"""

import argparse
import copy
from collections.abc import Callable

import torch
from tabulate import tabulate
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

import pcgen
from pcgen.model import Encoder
from pcgen.runs.memory import keep_freed_memory

from .textbook import plain_form
from .timing import median_seconds

POINTS, TARGET = 2048, 0.8
PICTURE = {"encoder": {"name": "pointnet", "width": 512}}  # As wide as the code of VGG-16 and ResNet-18
# Each model and its arguments, at the published widths.
DECODERS = {
    "lshap": ("lshap", PICTURE),
    "tdpnet": ("tdpnet", PICTURE),
    "fspg": ("fspg", PICTURE),
    "attnfold": ("attnfold", {}),
    "attnfold-1": ("attnfold", {"patches": 1}),
    "atlasnet": ("atlasnet", {"encoder": "pointnet"}),
    "foldingnet": ("foldingnet", {}),
    "pcn": ("pcn", {"coarse_points": 512, "grid": 2}),
    "topnet": ("topnet", {}),
    "psgnet-c32": ("psgnet", {"decoder": "foldingnet", "propagation": 0}),
}


class GivenCodes(nn.Module):
    def __init__(self, batch: int, width: int) -> None:
        super().__init__()
        self.codes = nn.Parameter(torch.randn(batch, width))

    def forward(self, inputs: pcgen.Inputs) -> Tensor:
        return self.codes


def both_forms(name: str, batch: int, **arguments: object) -> dict[str, nn.Module]:
    model = pcgen.create_model(name, **arguments)
    for attribute, part in model.named_children():
        if isinstance(part, Encoder):
            setattr(model, attribute, GivenCodes(batch, part.width))
    return {"plain": plain_form(model), "pcgen": model}


def stepper(decoder: nn.Module, num_points: int = POINTS) -> Callable[[], Tensor]:
    def step() -> Tensor:
        torch.manual_seed(0)
        decoder.zero_grad()
        points = decoder(pcgen.Inputs(support=pcgen.Inputs(), num_points=num_points)).points
        points.square().mean().backward()
        return points.detach()

    return step


def arithmetic(decoder: nn.Module) -> int:
    step = stepper(copy.deepcopy(decoder).to("meta"))
    with FlopCounterMode(display=False) as counter:
        step()
    return counter.get_total_flops()


def compare(label: str, batch: int, device: str) -> dict[str, object]:
    name, arguments = DECODERS[label]
    forms = both_forms(name, batch, **arguments)
    saving = arithmetic(forms["plain"]) / arithmetic(forms["pcgen"])
    seconds = median_seconds({key: stepper(form.to(device)) for key, form in forms.items()}, rounds=3)
    speed_up = seconds["plain"] / seconds["pcgen"]
    return {
        "Decoder": label,
        **{f"{key} (ms)": f"{1000 * each:,.0f}" for key, each in seconds.items()},
        "Speed-up": f"{speed_up:.2f}",
        "Arithmetic saved": f"{saving:.2f}",
        "Ratio": f"{speed_up / saving:.0%}",
        "Passes": "yes" if speed_up >= max(TARGET * saving, 1) else "no",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", choices=DECODERS)
    parser.add_argument("--batch", type=int, default=16)
    args = parser.parse_args()
    keep_freed_memory()  # As `fit` does. The plain forms gain from it too.
    rows = [compare(label, args.batch, args.device) for label in DECODERS if args.only in (None, label)]
    print(tabulate(rows, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
