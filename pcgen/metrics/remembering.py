"""Keeps slow results that no model has a part in, which every test of the same data would compute again."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from pcgen.files import cache_folder, digest, write_text
from pcgen.metrics.cloud_metrics import CloudMetrics
from pcgen.metrics.pairs import score_pairs

_MATCHINGS = ("emd", "approxmatch", "sinkhorn")  # The other metrics are computed as fast as looked up.


def remembered(name: str, compute: Callable[..., Tensor], *clouds: Tensor) -> Tensor:
    """`compute(*clouds)`, which gives a few floats. The key is the clouds' very bytes and pcgen's code."""
    kinds = [(cloud.shape, cloud.dtype, cloud.device.type) for cloud in clouds]
    key = digest(name, _code(), kinds, *(cloud.numpy(force=True).tobytes() for cloud in clouds))
    with suppress(OSError, ValueError):
        return clouds[0].new_tensor(json.loads((cache_folder("scores") / key).read_bytes()))
    result = compute(*clouds)
    with suppress(OSError, ValueError):  # A read-only cache; or NaN, whose warning must be given again
        write_text(cache_folder("scores") / key, json.dumps(result.tolist(), allow_nan=False))
    return result


class RememberedMetrics(CloudMetrics):
    def score_batch(self, output: Tensor, truth: Tensor) -> dict[str, Tensor]:
        if set(self.pair_names).isdisjoint(_MATCHINGS):
            return super().score_batch(output, truth)

        def table(output: Tensor, truth: Tensor) -> Tensor:
            return torch.stack(list(score_pairs(output, truth, self.pair_names, self.threshold).values()))

        scores = remembered(f"{self.pair_names} {self.threshold}", table, output, truth)
        return dict(zip(self.pair_names, scores, strict=True))


@cache
def _code() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest(torch.__version__, *(path.read_bytes() for path in sources))
