"""Geometry on tensors. Names load on first use, so that data workers can render without importing torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
