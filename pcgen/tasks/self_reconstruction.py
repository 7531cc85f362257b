"""A cloud in, the same shape out."""

from torch import Tensor

from pcgen.errors import PcgenError
from pcgen.tasks.base import Batch, Task


class SelfReconstruction(Task):
    name = "self_reconstruction"
    source = "points"

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if self.protocol.separate_input and not self.data.has_second_sample:
            raise PcgenError(
                f"The protocol {self.protocol.name} reads one sample and scores against another. "
                f"Prepare the data with surface_points of {2 * self.data.points} or more."
            )

    def source_input(self, batch: Batch) -> Tensor:
        separate = self.protocol.separate_input and "second_sample" in batch  # Training batches have none.
        # A copy, so that a model which edits its input cannot edit its target.
        return batch["second_sample" if separate else "truth"].clone()
