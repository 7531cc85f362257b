"""Numba kernels. They take contiguous NumPy arrays."""
