"""Argument checks that every operation shares."""

import torch
from torch import Tensor


def check_clouds(*clouds: Tensor, dimension: int | None = 3) -> None:
    """Refuse anything but non-empty `(B, N, dimension)` batches of one size on one device."""
    first = clouds[0].shape
    for cloud in clouds:
        if not isinstance(cloud, Tensor):
            raise TypeError("clouds must be torch tensors; torch.from_numpy(cloud)[None] is a batch of one")
        shape = cloud.shape
        if len(shape) != 3 or shape[2] != (dimension or first[2]):
            problem = f"clouds must be (B, N, {dimension or 'D'})"
        elif shape[0] != first[0]:
            problem = "batches must be of one size"
        elif 0 in shape:
            problem = "clouds must not be empty"
        elif cloud is not clouds[0] and cloud.device != clouds[0].device:
            problem = "clouds must be on one device"
        else:
            continue
        raise ValueError(f"{problem}, got {' and '.join(str(tuple(cloud.shape)) for cloud in clouds)}")


def check_count(name: str, count: int, cloud: Tensor) -> None:
    """Refuse to pick fewer than one point, or more than the cloud has."""
    if not 1 <= count <= cloud.shape[1]:
        raise ValueError(f"{name} must be 1 to {cloud.shape[1]} for clouds {tuple(cloud.shape)}, got {count}")


def working_precision(*clouds: Tensor) -> tuple[Tensor, ...]:
    """Cast to float64 if any cloud is, else to float32: halves cannot hold a squared distance."""
    dtype = torch.float64 if torch.float64 in [cloud.dtype for cloud in clouds] else torch.float32
    return tuple(cloud if cloud.dtype == dtype else cloud.to(dtype) for cloud in clouds)
