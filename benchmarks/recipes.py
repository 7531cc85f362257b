"""The models that are timed: shipped configs on generated shapes, with batches cut to keep the run short."""

from dataclasses import dataclass, field

from pcgen.runs.config import resolve
from pcgen.runs.layers import Config, read_config

_GENERATED = {
    "data": {"root": "procedural:24", "categories": ["chair", "sofa", "table"], "surface_points": None},
    "data.num_workers": 0,
    "optimizer": {"name": "adam", "lr": 1e-4, "weight_decay": 0},
}
_EPISODES = {"task.split": None, "task.queries": 4, "task.train_shots": 8}
RESNET = {"model.encoder": "resnet18.a1_in1k"}
LAPTOP = RESNET | {"model.hidden": [128, 128, 64], "data.image_size": 128}


@dataclass(frozen=True)
class Recipe:
    label: str
    experiment: str
    batch: int  # Of queries, for a few-shot model
    target: float = 1  # The least ratio of the textbook step's time to pcgen's
    changes: Config = field(default_factory=dict)

    def config(self, *changes: Config) -> Config:
        shipped = read_config(f"experiments/{self.experiment}.yaml")
        episodes = _EPISODES if shipped["task"]["name"] == "few_shot" else {}
        return resolve(
            [shipped, _GENERATED, episodes, {"data.batch_size": self.batch}, self.changes, *changes]
        )


LSHAP = [
    Recipe("L-SHAP, VGG-16", "lshap_modelnet", 32, 4),
    Recipe("L-SHAP, ResNet-18", "lshap_modelnet", 32, 4, RESNET),
    Recipe("L-SHAP, laptop", "lshap_modelnet", 32, 4, LAPTOP),
]
HEADLINE = [
    *LSHAP,
    Recipe("TDPNet, VGG-16", "tdpnet_modelnet", 8, 4),
    Recipe("TDPNet, ResNet-18", "tdpnet_modelnet", 16, 4, RESNET),
    Recipe("TDPNet, laptop", "tdpnet_modelnet", 32, 4, LAPTOP),
    Recipe("FSPG, VGG-16", "fspg_modelnet", 4, 4),
    Recipe("FSPG, ResNet-18", "fspg_modelnet", 4, 4, RESNET),
    Recipe("FSPG, laptop", "fspg_modelnet", 4, 4, LAPTOP),
    Recipe("FSPG, laptop", "fspg_modelnet", 12, 4, LAPTOP),
]
OTHERS = [
    Recipe("Quilt's laptop recipe", "cpu/best_modelnet", 32, 2, {"optimizer": {"name": "muon", "lr": 1e-4}}),
    Recipe("AtlasNet, VGG-16", "atlasnet_modelnet", 8, 2),
    Recipe("FoldingNet, VGG-16", "foldingnet_modelnet", 8, 2),
    Recipe("PSGN, VGG-16", "psgn_modelnet", 4, 2),
    Recipe("LMNet, VGG-16", "lmnet_modelnet", 8, 2),
    Recipe("PointFlow, VGG-16", "pointflow_modelnet", 2, 2, {"task.train_points": 1024}),
    Recipe("Wallace, VGG-16", "wallace_modelnet", 8, 2),
    Recipe("CGCE, VGG-16", "cgce_modelnet", 8, 2),
    Recipe("AttnFold, ResNet-18 and DGCNN's loss", "attnfold_modelnet", 4, 2),
    Recipe(
        "AttnFold, PointNet, one patch",
        "attnfold_pointda",
        8,
        changes={"model.patches": 1, "task.loss.consistency": 0},
    ),
    Recipe("FoldingNet, graph encoder", "foldingnet_modelnet_self", 8),
    Recipe("PSG-Net, PointNet++", "psgnet_modelnet", 8),
    Recipe("PointCapsNet", "pointcapsnet_shapenet", 2),
    Recipe("PointFCAE, PointNet", "pointfcae_completion3d", 16),
    Recipe("PCN", "pcn_completion3d", 8),
    Recipe("TopNet", "topnet_completion3d", 8),
    Recipe("SnowflakeNet", "snowflakenet_completion3d", 4),
    Recipe("AdaPoinTr", "adapointr_completion3d", 2),
]
# Weights weigh alike in both forms, so memory is measured on 32 shapes or more, as in the recipes.
FOLDING = [
    *LSHAP[:2],
    Recipe("TDPNet, VGG-16", "tdpnet_modelnet", 32),
    Recipe("TDPNet, ResNet-18", "tdpnet_modelnet", 32, changes=RESNET),
    Recipe("FSPG, ResNet-18", "fspg_modelnet", 12, changes=RESNET),
    Recipe("AtlasNet, ResNet-18", "atlasnet_modelnet", 32, changes=RESNET),
    Recipe("FoldingNet, ResNet-18", "foldingnet_modelnet", 32, changes=RESNET),
    Recipe("AttnFold, PointNet", "attnfold_pointda", 32, changes={"task.loss.consistency": 0}),
]
