"""What a user is told of a back end that fails, so that a slower one must serve."""

import warnings

import torch


def works(backend: str, device: torch.device, problem: str | None) -> bool:
    if problem:
        warnings.warn(
            f"{backend} does not work on {device}, so pcgen gives the same answers more slowly. {problem}",
            RuntimeWarning,
            stacklevel=3,
        )
    return not problem
