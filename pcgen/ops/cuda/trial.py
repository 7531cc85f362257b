"""Runs every kernel on points along a line, where each answer is known."""

import torch

from .chamfer import Chamfer
from .farthest import sample_farthest
from .search import nearest, within

SIZE = 257  # More than one program takes


@torch.inference_mode(False)
@torch.enable_grad()
def try_kernels(device: torch.device) -> None:
    line = torch.tensor([[[x, 0, 0] for x in range(SIZE)]], dtype=torch.float32, device=device)
    beside = (line.flip(1) + line.new_tensor([0, 0.25, 0])).requires_grad_()
    distance = Chamfer.apply(beside, line, True)
    (slopes,) = torch.autograd.grad(distance, beside)
    answers = {
        "search": (nearest(beside, line)[0, :, 0], line[0, :, 0].flip(0)),
        "ball": (within(beside, line, 1.5, 3)[0, 128], [127, 128, 129]),
        "sample": (sample_farthest(line, 3)[0], [0, 256, 128]),
        "distance": (distance, [2 * 0.25**2]),
        "gradient": (SIZE * slopes, [0, 1, 0]),
    }
    for name, (found, known) in answers.items():
        if not torch.allclose(found.float(), torch.as_tensor(known, dtype=line.dtype, device=device)):
            raise RuntimeError(f"a trial {name} gave a wrong answer")
