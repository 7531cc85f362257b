"""Numba kernels for neighbours and sampling. They take NumPy arrays, one cloud at a time."""
