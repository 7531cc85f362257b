"""Argument checks that every operation shares."""

import torch
from torch import Tensor


def check_clouds(*clouds: Tensor, dimension: int | None = 3) -> None:
    """Refuse anything but non-empty `(B, N, dimension)` batches of one size on one device."""
    layout = f"(B, N, {dimension or 'D'})"
    if any(cloud.ndim != 3 or cloud.shape[2] != (dimension or clouds[0].shape[-1]) for cloud in clouds):
        problem = f"clouds must be {layout}"
    elif any(cloud.shape[0] != clouds[0].shape[0] for cloud in clouds):
        problem = "batches must be of one size"
    elif any(cloud.numel() == 0 for cloud in clouds):
        problem = "clouds must not be empty"
    elif any(cloud.device != clouds[0].device for cloud in clouds):
        problem = "clouds must be on one device"
    else:
        return
    raise ValueError(f"{problem}, got {' and '.join(str(tuple(cloud.shape)) for cloud in clouds)}")


def working_precision(*clouds: Tensor) -> tuple[Tensor, ...]:
    """Cast to float64 if any cloud is, else to float32: halves cannot hold a squared distance."""
    dtype = torch.float64 if any(cloud.dtype == torch.float64 for cloud in clouds) else torch.float32
    return tuple(cloud.to(dtype) for cloud in clouds)
