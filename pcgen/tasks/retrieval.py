"""The training shape that is nearest under a model's own encoder: what recognition alone would score."""

from collections.abc import Callable
from typing import Any

import torch
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor
from torch.utils.data import DataLoader, default_collate

from pcgen.data.dataset import EvaluationSet
from pcgen.model import Encoder, Inputs, Model

Batch = dict[str, Tensor]


class Retrieval:
    """Each training shape is known by one input: one view, one scan, or its cloud."""

    def __init__(self, encode: Callable[[Batch], Tensor], training: EvaluationSet) -> None:
        self.encode, self.training = encode, training
        self.codes: Tensor | None = None  # (S, C), once the model is on its device

    def __call__(self, batch: Batch) -> Tensor:
        codes = self.encode(batch).float()
        if self.codes is None:
            self.codes = self._encode_all(codes.device)
        with torch.autocast(codes.device.type, enabled=False):
            nearest = torch.cdist(codes, self.codes, compute_mode="donot_use_mm_for_euclid_dist").argmin(1)
        clouds = [torch.from_numpy(self.training[index]["truth"]) for index in nearest.tolist()]
        return torch.stack(clouds).to(codes.device)

    def _encode_all(self, device: torch.device) -> Tensor:
        batches = DataLoader(self.training, self.training.settings.batch_size, generator=torch.Generator())
        codes = [self.encode(move_data_to_device(batch, device)) for batch in batches]
        return torch.cat(codes).float()


def find_retrieval(
    model: Model, inputs: Callable[[Batch], Inputs], source: str, training: EvaluationSet
) -> Retrieval | None:
    """By the encoder that reads `source`, or else by `Output.code`. One named `encoder` comes first."""
    for part in (getattr(model, "encoder", None), *model.modules()):
        if isinstance(part, Encoder) and part.reads == source:
            return Retrieval(lambda batch, encoder=part: encoder(inputs(batch)), training)  # type: ignore[misc]

    def code(batch: Batch) -> Any:
        return model(inputs(batch)).code

    if "support" in model.required_inputs() or code(default_collate([training[0]])) is None:
        return None
    return Retrieval(code, training)
