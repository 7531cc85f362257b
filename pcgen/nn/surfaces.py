"""What all models that fold a template share: clouds of any size, variants, meshes and figures."""

from dataclasses import replace

import torch
from torch import Tensor

from pcgen.model import Figure, Inputs, Model, Output
from pcgen.nn.folding import join_patches
from pcgen.nn.templates import Template


class FoldingModel(Model):
    """A model that moves a template's points onto the shape. A subclass writes `fold`.

    `Output.patch` tells which of the template's parts each point came from.
    """

    part_name = "patch"

    def __init__(self, template: Template) -> None:
        super().__init__()
        self.template, self.varies, self.max_points = template, template.varies, template.max_points

    def fold(self, inputs: Inputs, points: Tensor) -> tuple[Tensor, Tensor]:
        """The template's `(P, D, n)` points on each shape, `(B, P, n, 3)`, and the shapes' codes."""
        raise NotImplementedError

    def forward(self, inputs: Inputs) -> Output:
        patches, code = self.fold(inputs, self.template(inputs.num_points, inputs.variant))
        return self._join(patches, inputs.num_points, code)

    def mesh(self, inputs: Inputs) -> Output | None:
        if (surface := self.template.mesh(inputs.num_points)) is None:
            return None
        vertices, faces = surface
        count, _, size = vertices.shape
        patches, code = self.fold(inputs, vertices)
        # In a joined cloud, the patches take turns.
        faces = faces * count + torch.arange(count, device=faces.device)[:, None, None]
        return replace(self._join(patches, count * size, code), faces=faces.flatten(0, 1))

    def figures(self, inputs: Inputs) -> dict[str, Figure]:
        output = self(inputs)
        assert output.patch is not None
        figure = Figure({"output": output.points[0]}, {"output": output.patch[0]})
        return {f"What each {self.part_name} contributes": figure} if self.template.parts > 1 else {}

    def _join(self, patches: Tensor, num_points: int, code: Tensor) -> Output:
        output = join_patches(patches, num_points, code)
        assert output.patch is not None
        return replace(output, patch=output.patch // (self.template.patches // self.template.parts))
