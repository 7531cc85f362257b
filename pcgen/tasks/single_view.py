"""One picture in, the whole shape out."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import accumulate
from typing import TYPE_CHECKING

from torch import Tensor

from pcgen.data.framing import as_model_input
from pcgen.model import Inputs
from pcgen.tasks.base import Batch, Task

if TYPE_CHECKING:
    from pcgen.data.trunk_cache import TrunkCache


class SingleView(Task):
    name = "single_view"
    source = "image"
    caches: tuple["TrunkCache", ...] = ()
    slots: dict[int, int]  # From a store's row to its first view's place in the caches

    def source_input(self, batch: Batch) -> Tensor:
        return self.model_input(batch["image"])

    def model_input(self, images: Tensor) -> Tensor:
        return as_model_input(images, self.about.get("image", {}).get("grey", False)).to(self.dtype)

    def on_fit_start(self) -> None:
        if self.phase.on_clouds:
            return
        # These import timm, which other tasks need not wait for.
        from pcgen.data.trunk_cache import TrunkCache
        from pcgen.nn.image_encoder import ImageEncoder

        store, settings = self.data.store, self.data.settings
        encoders = [
            part for part in self.modules() if isinstance(part, ImageEncoder) and part.frozen != "none"
        ]
        if encoders and settings.cache_gb and not settings.recolours:
            arithmetic = (self.trainer.precision, self.device.type)
            rows = self.data.rows("train") + self.data.rows("val")  # The budget goes to these alone.
            *firsts, views = accumulate(store.view_counts[rows].tolist(), initial=0)
            self.slots = dict(zip(rows, firsts, strict=True))
            key = (store.fingerprint, rows, self.data.training_set().learnt_framing(), arithmetic)
            budget = settings.cache_gb * 1e9 / len(encoders)
            self.caches = tuple(TrunkCache(encoder, key, views, budget) for encoder in encoders)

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
