"""Keeps a frozen trunk's output on disk, so that it runs once per view, not once per epoch or per run."""

import io
import logging
import os

import numpy as np
import torch
from torch import Tensor

from pcgen.files import cache_folder, digest, evict_oldest
from pcgen.nn.image_encoder import ImageEncoder

log = logging.getLogger(__name__)


class TrunkCache:
    """One file: a byte per view that says whether it is there, then float16 outputs in the order of views.

    It fills as views come up. A view's byte is set only once its output is on disk, so a crash loses work
    but never leaves a wrong value, and several processes can share the file.
    """

    def __init__(self, encoder: ImageEncoder, images_key: object, views: int, budget_bytes: float) -> None:
        self.encoder, self.views, self.budget_bytes = encoder, views, budget_bytes
        tensors = [encoder.mean, encoder.std, *encoder.trunk.state_dict().values()]
        weights = (tensor.cpu().numpy().tobytes() for tensor in tensors)
        network = (encoder.name, encoder.frozen, encoder.patch, "channels last")
        self.path = cache_folder("trunks") / digest(images_key, views, *network, *weights)
        self.shape: torch.Size | None = None  # Of one output; the file is opened once it is known.
        self.channel_axis: int  # Stored last, where convolutions read it without a copy
        self.file: io.FileIO
        self.present = np.zeros(views, np.bool_)

    def outputs(self, views: list[int], images: Tensor) -> Tensor:
        """`encoder.run_trunk(images)`, rounded to float16 whether or not it was cached."""
        if self.shape is None:
            probe = self._run(images[:1])
            self.channel_axis = self.encoder.channel_axis(probe)
            self._open(probe.movedim(self.channel_axis, -1).shape[1:])
        assert self.shape is not None
        halves = torch.empty(len(views), *self.shape, dtype=torch.float16, pin_memory=images.is_cuda)
        rows = halves.numpy()
        missing = [index for index, view in enumerate(views) if not self._read(view, rows[index])]
        if missing:
            fresh = self._run(images[missing]).movedim(self.channel_axis, -1)
            halves[missing] = fresh.half().cpu()
            if not np.isfinite(rows[missing]).all():  # Too large for float16.
                return self._run(images)
            for index in missing:
                self._write(views[index], rows[index])
        return halves.to(images.device, non_blocking=True).to(images.dtype).movedim(-1, self.channel_axis)

    def commit(self) -> None:
        """Let later runs use what this one has computed."""
        if self.shape is None:
            return
        stored = self._stored_flags()
        if (self.present & ~stored).any():
            os.fsync(self.file.fileno())
            self.file.seek(0)
            self.file.write((stored | self.present).tobytes())

    def close(self) -> None:
        if self.shape is not None:
            self.commit()
            self.file.close()
            self.shape = None

    @torch.no_grad()
    def _run(self, images: Tensor) -> Tensor:
        return self.encoder.run_trunk(images, to_keep=True)

    def _open(self, shape: torch.Size) -> None:
        self.shape, self.row_bytes = shape, 2 * shape.numel()
        self.capacity = int(min(self.views, max(self.budget_bytes - self.views, 0) // self.row_bytes))
        if self.capacity < self.views:
            log.warning(
                "data.cache_gb holds the frozen encoder's output for %d%% of the views; all need %.3g GB.",
                100 * self.capacity // self.views,
                self._offset(self.views) / 1e9,
            )
        evict_oldest(self.path, keep_bytes=self.budget_bytes - self._offset(self.capacity))
        self.path.touch()
        self.file = self.path.open("r+b", buffering=0)
        self.present = self._stored_flags()

    def _stored_flags(self) -> np.ndarray:
        self.file.seek(0)
        return np.frombuffer(self.file.read(self.views).ljust(self.views, b"\0"), np.bool_).copy()

    def _offset(self, view: int) -> int:
        return self.views + view * self.row_bytes

    def _read(self, view: int, row: np.ndarray) -> bool:
        if not self.present[view]:
            return False
        self.file.seek(self._offset(view))
        return self.file.readinto(row.data) == self.row_bytes

    def _write(self, view: int, row: np.ndarray) -> None:
        if view >= self.capacity:
            return
        try:
            self.file.seek(self._offset(view))
            self.present[view] = self.file.write(row.data) == self.row_bytes
        except OSError as error:  # Training can go on without a larger cache.
            log.warning("%s stops growing: %s.", self.path, error.strerror)
            self.capacity = 0
