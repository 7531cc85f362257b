"""Cuts a timm network in two, so that its frozen part can run, and be cached, on its own."""

import copy
from itertools import pairwise

from timm.models import get_notrace_functions
from torch import Tensor, fx, nn

from pcgen.errors import PcgenError, unknown


class _Features(nn.Module):
    """The network without its classifier. Tracing it keeps only the layers that run."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        # The tracer finds timm's untraceable helpers only in the file of a module's `forward`.
        self.network = copy.copy(network)
        self.network.forward = self.network.forward_features  # type: ignore[assignment]

    def forward(self, image: Tensor) -> Tensor:
        return self.network(image)


class _ShallowTracer(fx.Tracer):
    """Looks inside only the modules that hold the cut, so that no other layer has to be traceable."""

    def __init__(self, cut: str) -> None:
        super().__init__(autowrap_functions=tuple(get_notrace_functions()))
        self.cut = cut

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return not self.cut.startswith(f"{name}.")


def split_after(network: nn.Module, layer: str) -> tuple[nn.Module, nn.Module]:
    """`trunk, head` with `head(trunk(x)) == network.forward_features(x)`.

    The trunk ends with the module named `layer`; `all` and `none` put everything on one side.
    """
    if layer not in (layers := ["all", "none", *dict(network.named_modules())]):
        raise unknown("encoder layer", layer, layers)
    root, cut = _Features(network), f"network.{layer}"
    try:
        graph = _ShallowTracer(cut).trace(root)
    except fx.proxy.TraceError:  # Such a network can still be used whole.
        graph = fx.Graph()
    if layer in ("all", "none"):
        whole = fx.GraphModule(root, graph) if graph.nodes else root
        return (whole, nn.Identity()) if layer == "all" else (nn.Identity(), whole)

    nodes = list(graph.nodes)
    end = max((i + 1 for i, node in enumerate(nodes) if f"{node.target}.".startswith(f"{cut}.")), default=0)
    before, after = nodes[:end], nodes[end:]
    crossing = [node for node in before if not set(node.users).isdisjoint(after)]
    if len(crossing) != 1:
        raise PcgenError(
            f"The encoder cannot be cut after '{layer}', as no single tensor passes there. "
            "Set its `frozen` to the end of a block, or to `all` or `none`."
        )
    trunk, head = fx.Graph(), fx.Graph()
    trunk.output(_copy(before, trunk, {})[crossing[0]])
    _copy(after, head, {crossing[0]: head.placeholder("features")})
    return fx.GraphModule(root, trunk), fx.GraphModule(root, head)


def _copy(nodes: list[fx.Node], graph: fx.Graph, copies: dict[fx.Node, fx.Node]) -> dict[fx.Node, fx.Node]:
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    return copies


def stage_widths(network: nn.Module) -> dict[str, int]:
    """The channels of each stage that timm names, by its last layer, in order."""
    layers = dict(network.named_modules())
    stages = getattr(network, "feature_info", [])
    return {stage["module"]: stage["num_chs"] for stage in stages if stage["module"] in layers}


def before_last_stage(network: nn.Module) -> str:
    """The layer after which only the last stage is left: ResNet's `layer4`, VGG's last three convolutions."""
    ends = list(stage_widths(network))
    # VGG lists its final pooling layer as a stage, though it has nothing to train. Its other stages start
    # with one, which the trunk takes, since a quarter as much is then cached.
    if ends and "Pool" in type(network.get_submodule(ends[-1])).__name__:
        pools = {
            a: b for (a, _), (b, layer) in pairwise(network.named_modules()) if type(layer) is nn.MaxPool2d
        }
        ends = [pools.get(end, end) for end in ends[:-1]]
    if len(ends) < 2:
        raise PcgenError("The encoder names no stages. Set its `frozen` to a layer, or to `all` or `none`.")
    return ends[-2]
