"""The training shape that is nearest under a model's own encoder: what recognition alone would score."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import torch
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor
from torch.utils.data import DataLoader, default_collate

from pcgen.data.dataset import EvaluationSet
from pcgen.model import Encoder, Inputs

if TYPE_CHECKING:
    from pcgen.tasks.base import Batch, Task

# The trunk cache's float16 moves a code by less than this share of its length.
_ROUNDING = 1e-3


class Retrieval:
    """Each training shape is known by one input: one view, one scan, or its cloud.

    Their codes are first taken through the task's shortcuts. Where rounding could then decide which is the
    nearest, the contenders are encoded again without, so the choice does not depend on what was cached.
    """

    def __init__(self, task: "Task", encode: Callable[[Inputs], Tensor], training: EvaluationSet) -> None:
        self.task, self.encode, self.training = task, encode, training
        self.codes: Tensor | None = None  # (S, C), once the model is on its device
        self.heard: list[tuple[Tensor, Tensor]] = []  # Inputs that the model has just encoded, and codes

    @contextmanager
    def overhearing(self) -> Iterator[None]:
        """Meanwhile, a batch that the model has encoded is not encoded again."""

        def hear(encoder: Any, arguments: tuple[Inputs, ...], code: Tensor) -> None:
            self.heard += [(getattr(each, encoder.reads).clone(), code.clone()) for each in arguments[:1]]

        with ExitStack() as stack:
            if isinstance(self.encode, Encoder):
                stack.enter_context(self.encode.register_forward_hook(hear))
            stack.callback(self.heard.clear)
            yield

    def __call__(self, batch: "Batch") -> Tensor:
        inputs = self.task.inputs(batch)
        heard = [code for given, code in self.heard if given.equal(getattr(inputs, self.task.source))]
        nearest = self._nearest((heard[0] if heard else self.encode(inputs)).float())
        clouds = [torch.from_numpy(self.training[index]["truth"]) for index in nearest.tolist()]
        return torch.stack(clouds).to(nearest.device)

    def _nearest(self, codes: Tensor) -> Tensor:
        if self.codes is None:
            self.codes = self._encode_shapes(range(len(self.training)), with_shortcuts=True)
            self.errors = self.codes.norm(dim=1) * _ROUNDING * self.task.has_shortcuts  # (S,)
        distances = _distances(codes, self.codes)  # (B, S)
        contends = distances - self.errors <= (distances + self.errors).amin(1, keepdim=True)
        in_doubt = contends[contends.sum(1) > 1].any(0) & (self.errors > 0)
        if again := in_doubt.nonzero()[:, 0].tolist():
            self.codes[again], self.errors[again] = self._encode_shapes(again, with_shortcuts=False), 0
            distances[:, again] = _distances(codes, self.codes[again])
        return distances.argmin(1)

    def _encode_shapes(self, indices: Sequence[int], with_shortcuts: bool) -> Tensor:
        task, size, codes = self.task, self.training.settings.batch_size, []
        for loaded in DataLoader(self.training, size, sampler=indices, generator=torch.Generator()):
            inputs = task.inputs(batch := move_data_to_device(loaded, task.device))
            with task.shortcuts(batch, inputs) if with_shortcuts else nullcontext():
                codes.append(self.encode(inputs))
            self.heard.clear()
        return torch.cat(codes).float()


def _distances(codes: Tensor, others: Tensor) -> Tensor:
    with torch.autocast(codes.device.type, enabled=False):
        return torch.cdist(codes, others, compute_mode="donot_use_mm_for_euclid_dist")


def find_retrieval(task: "Task", training: EvaluationSet) -> Retrieval | None:
    """By the encoder of the task's source, or else by `Output.code`. One named `encoder` comes first."""
    model = task.model
    for part in (getattr(model, "encoder", None), *model.modules()):
        if isinstance(part, Encoder) and part.reads == task.source:
            return Retrieval(task, part, training)

    def code(inputs: Inputs) -> Any:
        return model(inputs).code

    if "support" in task.reads or code(task.inputs(default_collate([training[0]]))) is None:
        return None
    return Retrieval(task, code, training)
