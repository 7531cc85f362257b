"""Where float32 products may round their factors to TF32's 10 bits, as a GPU's tensor cores need."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def tensor_cores(device: torch.device, enabled: bool = True) -> Iterator[None]:
    """Torch's default gives them to convolutions alone, and pcgen writes the papers' as matrix products."""
    if device.type != "cuda":
        yield
        return
    products = torch.backends.cuda.matmul
    before, products.allow_tf32 = products.allow_tf32, enabled
    try:
        yield
    finally:
        products.allow_tf32 = before


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    with torch.autocast(device.type, enabled=False), tensor_cores(device, enabled=False):
        yield
