"""A completion test with no truth: it keeps the predictions, and measures only what needs none."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pcgen.data.module import ShapeData
from pcgen.io import write_points
from pcgen.metrics import Protocol, get_protocol
from pcgen.metrics.scans import ScanMetrics
from pcgen.tasks.base import Batch

_FILES = {"completion3d": "all/{name}.h5", "kitti": "{name}.pcd"}


class WithheldTest:
    """`references` is a data set whose complete shapes of the tested classes MMD compares with."""

    def __init__(self, data: ShapeData, protocol: Protocol, references: str | None) -> None:
        self.store = data.store
        self.predictions: dict[int, np.ndarray] = {}  # By id, in the store's frame
        self.metrics = ScanMetrics(
            data.categories, _read_references(data, references) if references else None
        )
        self.protocol = replace(
            get_protocol("kitti"),
            name="kitti" if self.store.layout == "kitti" else f"{protocol.name}@no_truth",
            points=data.points,
            scales=dict.fromkeys(self.metrics.pair_names, 1),
        )

    def measure(self, output: Tensor, scan: Tensor, batch: Batch) -> None:
        """Both clouds are in the store's frame."""
        output, scan = (cloud * batch["radius"][:, None, None] for cloud in (output, scan))
        if self.metrics.references is not None:  # Far from the origin, fidelity would only lose precision.
            origin = output.new_tensor(self.store.centres[batch["row"].tolist()])[:, None]
            output, scan = output + origin, scan + origin
        distinct = torch.arange(scan.shape[1], device=scan.device) < batch["distinct"][:, None]
        self.metrics.update(output, scan * distinct[..., None], batch["label"], batch["id"])

    def keep(self, outputs: Tensor, ids: Tensor) -> None:
        """Any axes before the batch's are those of the ranks."""
        self.predictions.update(
            zip(ids.flatten().tolist(), outputs.flatten(0, -3).cpu().numpy(), strict=True)
        )

    def save(self, folder: Path) -> None:
        store = self.store
        pattern = _FILES.get(store.layout, "{category}_{name}_{case}.ply")
        for id_, points in self.predictions.items():
            case, row = divmod(id_, len(store))
            category, name = (text.replace("/", "_") for text in (store.categories[row], store.names[row]))
            cloud = store.to_source(row, points)
            path = folder / pattern.format(category=category, name=name, case=case)
            write_points(path, cloud.astype(np.float32) if store.layout in _FILES else cloud)


def _read_references(data: ShapeData, root: str) -> Tensor:
    """`(R, N, 3)`, from all splits: y up, in their own position and units."""
    settings = replace(data.settings, root=root, categories=data.categories, layout=None, up=None)
    shapes = ShapeData(settings, get_protocol("pcn").points, images=False)
    shapes.require("train")
    store, clouds = shapes.store, []
    for row in shapes.rows("train") + shapes.rows("val") + shapes.rows("test"):
        points = np.resize(store.points(row), (shapes.points, 3)) * store.radii[row] + store.centres[row]
        clouds.append(torch.from_numpy(points).float())
    return torch.stack(clouds)
