"""Networks as their papers write them, on the fastest peers' operations.

They copy their weights from pcgen's models, so tests and benchmarks can hold the two to one function. A layer
that has no form here is the same in both.
"""

import copy

import torch
from torch import nn

from pcgen.nn.attentional_folding import AttentionalFolding
from pcgen.nn.folding import Folding
from pcgen.nn.patch_mlp import PatchMLP

from . import flow, folding, layers, points
from .operations import TextbookOperations as TextbookOperations

# These lay their weights out anew.
REBUILT = {
    Folding: folding.PlainFolding,
    PatchMLP: folding.PlainPatchMLP,
    AttentionalFolding: folding.PlainAttentionalFolding,
}
# These are subclasses, which compute otherwise with the same weights.
REWRITTEN = {form.__base__: form for form in (*flow.FORMS, *layers.FORMS, *points.FORMS)}


def plain_form(module: nn.Module) -> nn.Module:
    """A copy with each layer in its plain form, and in torch's default memory layout."""
    rebuilt = {
        id(part): REBUILT[type(part)](part).train(part.training)
        for part in module.modules()
        if type(part) in REBUILT
    }
    plain = copy.deepcopy(module, rebuilt)
    for part in plain.modules():
        part.__class__ = REWRITTEN.get(type(part), type(part))
    return plain.to(memory_format=torch.contiguous_format)
