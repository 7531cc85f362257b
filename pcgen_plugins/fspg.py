import torch
from torch import Tensor

from pcgen import Inputs, Objective, Phase
from pcgen.nn import (
    EncoderSpec,
    Folding,
    FoldingModel,
    Primitives,
    Template,
    classifier_head,
    create_encoder,
    create_point_encoder,
    for_each_query,
    support_clouds,
)

_POINTNET = {"name": "pointnet", "tnets": "input"}


class FSPG(FoldingModel):
    """FSPG: learnt primitives, folded by the image's code and the mean code of a few example clouds.

    Intra-support training also rebuilds each example, from its picture and its own cloud's code.

    Where the paper is silent or differs from itself, the authors' code decides: φ's first hidden layer is as
    wide as its input, and the support encoder first learns to classify the base classes, if there are
    several. Queries and examples share one pass through φ, and so one set of batch statistics.

    Args:
        encoder: Name of the image encoder.
        support_encoder: Name of the examples' point encoder.
        class_prior: Join the examples' mean code to the image's (V_cs in Table 5.4).
        learnt_primitives: Bend each square by a network ψ before it is folded (V_ca).
        intra_support: The weight λ of an example's loss against a query's; 0 turns it off.
        primitives: How many squares there are.
        patches_per_primitive: How many networks φ fold each. The authors' code has 4.
        hidden: Hidden widths of each φ.
        pretrain_share: The classifier's share of the run, 150 of 1,150 epochs; 0 starts from scratch.
        classes: The number of base classes, which a run fills in.
    """

    paper = "Lin, dissertation, UT Dallas 2022, ch. 5"
    part_name = "primitive"
    reads = ("support",)
    takes_episodes = True

    def __init__(
        self,
        encoder: EncoderSpec = "vgg16_bn.tv_in1k",
        support_encoder: EncoderSpec = _POINTNET,
        class_prior: bool = True,
        learnt_primitives: bool = True,
        intra_support: float = 1.0,
        primitives: int = 4,
        patches_per_primitive: int = 1,
        hidden: tuple[int, ...] = (1539, 769, 384),
        pretrain_share: float = 0.13,
        classes: int = 1,
    ) -> None:
        super().__init__(
            (Primitives if learnt_primitives else Template)("square", primitives, patches_per_primitive)
        )
        if not (0 <= intra_support < float("inf") and 0 <= pretrain_share < 1):
            raise ValueError("intra_support cannot be negative, and pretrain_share is from 0 to below 1")
        self.intra_support, self.pretrain_share = intra_support, pretrain_share
        self.encoder = create_encoder(encoder)
        self.support_encoder = (
            create_point_encoder(support_encoder, "support_encoder") if class_prior else None
        )
        prior_width = self.support_encoder.width if self.support_encoder else 0
        self.phi = Folding(
            self.template.patches, self.encoder.width + prior_width, self.template.width, hidden
        )
        classifies = class_prior and pretrain_share and classes > 1
        self.classifier = classifier_head(prior_width, classes) if classifies else None

    def required_inputs(self) -> set[str]:
        return {self.encoder.reads, *(self.reads if self.support_encoder or self.intra_support else ())}

    def fold(self, inputs: Inputs, points: Tensor) -> tuple[Tensor, Tensor]:
        code = self._codes(inputs, with_examples=False)
        return self.phi(code, points), code

    def losses(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        if not self.intra_support:
            return super().losses(inputs, target, objective)
        examples, count = support_clouds(inputs).flatten(0, 1), inputs.num_points
        code = self._codes(inputs, with_examples=True)  # (B + E * K, C)
        patches, queries = self.phi(code, self.template(count)), len(target)
        terms = objective(self._join(patches[:queries], count, code[:queries]), target)
        rebuilt = objective(self._join(patches[queries:], count, code[queries:]), examples)
        weight = self.intra_support * len(examples) / queries  # Equation 5.4 adds sums, and terms are means.
        return terms | {f"support_{name}": weight * term for name, term in rebuilt.items()}

    def phases(self) -> list[Phase]:
        if self.classifier is None or self.support_encoder is None:
            return [Phase()]
        classifying = [self.support_encoder, self.classifier]
        return [
            Phase("classifier", self.pretrain_share, classifying, self._classify, on_clouds=True, lr=1e-3),
            Phase(trains=[part for part in self.children() if part is not self.classifier]),
        ]

    def _codes(self, inputs: Inputs, with_examples: bool) -> Tensor:
        """What φ is told of each query, and after them of each example."""
        code = self.encoder(inputs)  # (B, C)
        queries = code.shape[0]
        if with_examples:
            assert inputs.support is not None
            code = torch.cat([code, self.encoder(inputs.support)])
        if self.support_encoder is None:
            return code
        own = self.support_encoder(inputs.support)  # (E * K, D)
        prior = for_each_query(own.unflatten(0, (inputs.episodes, -1)).mean(1), queries)  # (B, D)
        return torch.cat([code, torch.cat([prior, own]) if with_examples else prior], 1)

    def _classify(self, inputs: Inputs, target: Tensor, objective: Objective) -> dict[str, Tensor]:
        assert self.classifier is not None and self.support_encoder is not None and inputs.label is not None
        logits = self.classifier(self.support_encoder(inputs))
        return {"classification": torch.nn.functional.cross_entropy(logits, inputs.label)}
