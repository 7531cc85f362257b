"""Any timm model as an encoder: a frozen trunk in evaluation mode, then a trainable head."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any, Self

import timm
import torch
from torch import Tensor, nn

from pcgen.errors import PcgenError, first_line
from pcgen.model import Encoder, Features, Inputs
from pcgen.nn.convolutions import quick_convolutions
from pcgen.nn.pretrained import fetch_weights
from pcgen.nn.split import before_last_stage, split_after, stage_widths
from pcgen.nn.tokens import cell_positions
from pcgen.ops.eager import runs_eagerly_on_cpu

_PIXELS_AT_ONCE = 8 * 224 * 224  # On the CPU, a trunk gains no speed from more, and takes more memory.


@cache
def timm_names() -> frozenset[str]:
    return frozenset([*timm.list_models(), *timm.list_pretrained()])


class ImageEncoder(Encoder):
    """A timm model's last feature map, averaged into a code.

    Its `maps` are those of the last two stages, and its tokens are the last map's cells. A plain vision
    transformer (ViT, DeiT, DINOv2) reads a picture at the nearest whole number of patches.
    Other networks of a fixed size get the picture resized to it.

    Args:
        name: The timm model, such as `resnet18.a1_in1k`.
        pretrained: Start from its pretrained weights, or else from random ones.
        weights: A file to read the pretrained weights from, in place of a download. It implies `pretrained`.
        frozen: The last layer that does not train, `all` or `none`. `auto` trains the last stage of a
            pretrained model, and the whole of any other.
        blocks: Keep only this many of a plain vision transformer's blocks, and its final norm.
    """

    reads = "image"
    mean: Tensor
    std: Tensor

    def __init__(
        self,
        name: str,
        pretrained: bool = True,
        weights: str | None = None,
        frozen: str = "auto",
        blocks: int | None = None,
    ) -> None:
        super().__init__()
        pretrained = pretrained or weights is not None
        network = _create_network(name, pretrained and fetch_weights.get(), weights)
        self.patch: int | None = network.patch_embed.patch_size[0] if _is_plain_transformer(name) else None
        if blocks is not None:
            if not self.patch:
                raise PcgenError(f"`blocks` is for plain vision transformers. Leave it out for {name}.")
            if not 1 <= blocks <= len(network.blocks):
                raise PcgenError(
                    f"`blocks` must be from 1 to {len(network.blocks)} for {name}, not {blocks}."
                )
            network.blocks = network.blocks[:blocks]
        if frozen == "auto":
            frozen = before_last_stage(network) if pretrained else "none"
        self.name, self.frozen, self.width = name, frozen, network.num_features
        self.trunk, self.head = split_after(network, frozen)
        earlier = list(stage_widths(network).items())[-2:-1]
        self.earlier_stage = earlier[0][0] if earlier else None
        if self.patch and self._earlier_stage_is_hidden():  # No finer than the last, so not worth a pass.
            earlier, self.earlier_stage = [], None
        self.token_width, self.map_widths = self.width, (*(width for _, width in earlier), self.width)
        self.trunk.requires_grad_(False).eval()
        self.to(memory_format=torch.channels_last)

        # As buffers, the statistics travel with the checkpoint.
        config = network.pretrained_cfg
        self.register_buffer("mean", torch.tensor(config["mean"]).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(config["std"]).view(-1, 1, 1))
        self.fixed_size = config["input_size"][1:] if config.get("fixed_input_size") else None
        self.channels_last = getattr(network, "output_fmt", None) == "NHWC"
        self._known: list[tuple[Tensor, int, Tensor]] = []

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.trunk.eval()
        return self

    def run_trunk(self, image: Tensor, to_keep: bool = False) -> Tensor:
        """Outputs `to_keep` are computed the same way in any batch, though a small one is then slower."""
        if (size := self._input_size(image)) != image.shape[2:]:
            image = nn.functional.interpolate(image, size, mode="bilinear", antialias=not self.patch)
        image = ((image - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        if self.frozen == "none" or not runs_eagerly_on_cpu(image):
            return self.trunk(image)
        with self._quickly(image, 8 if to_keep else min(len(image), 8)):
            at_once, parts = max(_PIXELS_AT_ONCE // math.prod(size), 1), []
            for images in image.split(at_once):
                doubled = to_keep and len(images) == 1 < at_once  # torch has other kernels for one picture.
                part = self._one_map(self.trunk(torch.cat([images, images]) if doubled else images))
                parts.append(part[: len(images)])
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def _quickly(self, maps: Tensor, batch: int) -> AbstractContextManager[Any]:
        """A plain transformer has no convolutions to gain on, and would only pay for the search."""
        return nullcontext() if self.patch else quick_convolutions(maps, batch)

    def _input_size(self, image: Tensor) -> tuple[int, ...]:
        if patch := self.patch:  # Padding would put the tokens' positions off the picture's.
            return tuple(max((side + patch // 2) // patch, 1) * patch for side in image.shape[2:])
        return tuple(self.fixed_size or image.shape[2:])

    @contextmanager
    def knowing(self, image: Tensor, trunk_output: Tensor) -> Iterator[None]:
        """Skip the trunk for this very tensor. An image that the model has changed still goes through it."""
        self._known.append((image, image._version, trunk_output))
        try:
            yield
        finally:
            self._known.pop()

    def forward(self, inputs: Inputs) -> Tensor:
        return self._run_head(self._trunk_output(inputs)).flatten(1, -2).mean(1)

    def features(self, inputs: Inputs) -> Features:
        assert inputs.image is not None
        seen: list[Tensor] = []
        with ExitStack() as hooks:
            # The cut may lie inside the stage, so its output is that of whichever layer of it ends last.
            for layer in self._earlier_layers(self.trunk) + self._earlier_layers(self.head):
                hooks.enter_context(layer.register_forward_hook(lambda _, __, output: seen.append(output)))
            if self._earlier_stage_is_hidden():
                slices: list[Tensor] = []
                hooks.enter_context(self.trunk.register_forward_hook(lambda *_: slices.append(seen[-1])))
                start = self.run_trunk(inputs.image)
                seen.append(torch.cat(slices))
            else:
                start = self._trunk_output(inputs)
            if self.frozen == self.earlier_stage:
                seen.append(start)
            last = self._run_head(start)
        stages = (*map(self._with_channels_last, seen[-1:]), last)
        grids = [self._as_grid(each, inputs.image) for each in stages]  # (B, H, W, C)
        maps = tuple(grid.permute(0, 3, 1, 2) for grid in grids)
        return Features(last.flatten(1, -2).mean(1), grids[-1].flatten(1, 2), cell_positions(maps[-1]), maps)

    def _earlier_stage_is_hidden(self) -> bool:
        """Whether it ends deep in the trunk, of which only the output can be known."""
        return self.earlier_stage not in (None, self.frozen) and not self._earlier_layers(self.head)

    def _earlier_layers(self, part: nn.Module) -> list[nn.Module]:
        stage = f"network.{self.earlier_stage}."
        return [layer for name, layer in part.named_modules() if f"{name}.".startswith(stage)]

    def _trunk_output(self, inputs: Inputs) -> Tensor:
        image = inputs.image
        assert image is not None
        known = [
            output for same, version, output in self._known if same is image and version == image._version
        ]
        return known[0] if known else self.run_trunk(image)

    def _run_head(self, trunk_output: Tensor) -> Tensor:
        with self._quickly(trunk_output, trunk_output.shape[0]):
            return self._with_channels_last(self.head(trunk_output))

    def _one_map(self, features: object) -> Tensor:
        if not isinstance(features, Tensor):
            raise PcgenError(
                f"The encoder {self.name} ends in several feature maps, not one. Choose another."
            )
        return features

    def _with_channels_last(self, output: object) -> Tensor:
        """`(B, H, W, C)` or `(B, tokens, C)`."""
        features = self._one_map(output)
        return features.movedim(self.channel_axis(features), -1)

    def channel_axis(self, features: Tensor) -> int:
        return 1 if features.ndim == 4 and not self.channels_last else -1

    def _as_grid(self, features: Tensor, image: Tensor) -> Tensor:
        """A transformer's tokens are a grid of patches, after any class tokens."""
        if features.ndim == 4:
            return features
        height = width = math.isqrt(features.shape[1])
        if self.patch:
            height, width = (side // self.patch for side in self._input_size(image))
        return features[:, -height * width :].unflatten(1, (height, width))


def _is_plain_transformer(name: str) -> bool:
    # A distilled DeiT that takes any size cannot be traced, and so not cut.
    return timm.models.is_model_in_modules(name, ["vision_transformer", "deit"]) and "distilled" not in name


def _create_network(name: str, pretrained: bool, weights: str | None) -> Any:
    options: dict[str, Any] = {"dynamic_img_size": True} if _is_plain_transformer(name) else {}
    if not pretrained and timm.models.is_model_in_modules(name, ["vgg"]):
        options["mlp_ratio"] = 1 / 4096  # Its classifier, which is dropped, takes seconds to initialise.
    try:
        return timm.create_model(
            name,
            pretrained=pretrained,
            num_classes=0,
            pretrained_cfg_overlay={"file": weights} if weights else None,
            **options,
        )
    except Exception as error:
        if not pretrained:
            raise
        raise PcgenError(
            f"Could not load the pretrained weights of '{name}' ({first_line(error)}).\n"
            f"Connect to the internet, or fetch model.safetensors from https://huggingface.co/timm/{name} "
            "and pass --model.encoder.weights FILE.\n"
            "To start from random weights instead, pass --model.encoder.pretrained false."
        ) from error
