"""One picture in, the whole shape out."""

import logging
import os
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING

from torch import Tensor

from pcgen.data.framing import as_model_input
from pcgen.model import Inputs
from pcgen.tasks.base import Batch, Task

if TYPE_CHECKING:
    from pcgen.data.trunk_cache import TrunkCache

log = logging.getLogger(__name__)


class SingleView(Task):
    name = "single_view"
    source = "image"
    caches: tuple["TrunkCache", ...] = ()
    slots: dict[int, int]  # From a store's row to its first view's place in the caches

    def source_input(self, batch: Batch) -> Tensor:
        return self.model_input(batch["image"])

    def inputs(self, batch: Batch, num_points: int | None = None) -> Inputs:
        return replace(super().inputs(batch, num_points), camera=batch.get("camera"))

    def model_input(self, images: Tensor) -> Tensor:
        return as_model_input(images, self.is_grey).to(self.dtype)

    @property
    def is_grey(self) -> bool:
        return self.about.get("image", {}).get("grey", False)

    def on_fit_start(self) -> None:
        if self.phase.on_clouds:
            return
        self.caches = self._trunk_caches()
        if self.data.settings.stretch and not self._redraws:
            log.warning(
                "data.stretch has no effect: it needs meshes whose pictures pcgen draws, and a store that "
                "was prepared with --meshes."
            )

    @property
    def _redraws(self) -> bool:
        return bool(self.data.settings.stretch and self.data.store.has_mesh.any())

    def on_test_start(self) -> None:
        """Retrieval takes what training has left, but starts no cache that would push another out.

        A GPU's TF32 and mixed precision round by more than retrieval allows for.
        """
        if "retrieval" in self.rivals and (self.device.type, self.trainer.precision) == ("cpu", "32-true"):
            with suppress(OSError):  # A test needs no cache folder.
                as_in_fit = self._trunk_caches(left_out=self.data.store.identities_in("test"))
                left = tuple(cache for cache in as_in_fit if os.access(cache.path, os.W_OK))
                self.caches = left if left and set(self.data.rows("train")) <= set(self.slots) else ()

    def _trunk_caches(self, left_out: Collection[str] = ()) -> tuple["TrunkCache", ...]:
        # These import timm, which other tasks need not wait for.
        from pcgen.data.trunk_cache import TrunkCache
        from pcgen.nn.image_encoder import ImageEncoder

        data, store, settings = self.data, self.data.store, self.data.settings
        encoders = [
            part for part in self.modules() if isinstance(part, ImageEncoder) and part.frozen != "none"
        ]
        if not encoders or not settings.cache_gb or settings.recolours or self._redraws:
            return ()
        in_use = data.rows("train") + data.rows("val")  # The budget goes to these alone.
        rows = [row for row in in_use if store.identities[row] not in left_out]
        *firsts, views = accumulate(store.view_counts[rows].tolist(), initial=0)
        self.slots = dict(zip(rows, firsts, strict=True))
        framing = replace(data.training_set().framing, grey=self.is_grey)
        key = (store.fingerprint, rows, framing, (self.trainer.precision, self.device.type))
        budget = settings.cache_gb * 1e9 / len(encoders)
        return tuple(TrunkCache(encoder, key, views, budget) for encoder in encoders)

    @property
    def has_shortcuts(self) -> bool:
        return bool(self.caches)

    def shortcuts(self, batch: Batch, inputs: Inputs) -> AbstractContextManager[None]:
        return self.cached(inputs.image, batch["row"], batch["view"])

    @contextmanager
    def cached(self, images: Tensor | None, rows: Tensor, views: Tensor) -> Iterator[None]:
        """Frozen trunks take their output for `images`, which show these views, from the cache."""
        with ExitStack() as stack:
            for cache in self.caches:
                assert images is not None
                shown = zip(rows.tolist(), views.tolist(), strict=True)
                outputs = cache.outputs([self.slots[row] + view for row, view in shown], images)
                stack.enter_context(cache.encoder.knowing(images, outputs))
            yield

    def on_train_epoch_end(self) -> None:
        for cache in self.caches:
            cache.commit()

    def teardown(self, stage: str) -> None:
        for cache in self.caches:
            cache.close()
        self.caches = ()
