"""Part of a shape in, the whole of it out."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from torch import Tensor, nn

from pcgen.data.cutting import Cutter, Difficulty
from pcgen.data.module import ShapeData
from pcgen.data.partials import PartialData
from pcgen.data.scan_frame import ScanFrame
from pcgen.data.settings import DataSettings
from pcgen.errors import PcgenError
from pcgen.model import Inputs, Model
from pcgen.tasks.base import Batch, Task
from pcgen.tasks.optimisation import Optimizer, Schedule
from pcgen.tasks.withheld import WithheldTest

# Each benchmark's protocol, and the layouts of its data
_BENCHMARKS = {
    "completion3d": {"completion3d"},
    "pcn": {"pcn"},
    "mvp": {"mvp"},
    "shapenet55": {"shapenet55", "shapenet34"},
}


class Completion(Task):
    """Completes partial clouds.

    Args:
        protocol: The conventions of evaluation: points, units, metrics and their scales.
        partials: `scans` are the data's own, or else virtual depth scans. `crops` cut a part off the complete
            shape, and are what the protocol shapenet55 always uses.
        difficulty: Whether crops remove a quarter, half or three quarters. With `all`, a test takes each of
            these, and training any share between.
        noise: Deviation of Gaussian noise on the partial cloud, as a share of the shape's radius.
        input_points: How many points the model reads. Larger scans are thinned, and smaller ones repeated.
        frame: `scan` takes position and size from the partial cloud alone, so that any scan can be completed.
            `stored` keeps the protocol's frame. `auto` does so only for a benchmark under its own protocol.
        mirror: In training, flip each shape along x and along z, half of the time each.
        references: For a test with no truth, the data set that MMD compares with: PCN's, for KITTI.
    """

    name = "completion"
    source = "points"
    withheld: WithheldTest | None = None

    def __init__(
        self,
        model: Model,
        optimizer: Optimizer | None = None,
        schedule: Schedule | None = None,
        protocol: str = "completion",
        partials: Literal["scans", "crops"] = "scans",
        difficulty: Difficulty = "all",
        noise: float = 0.0,
        input_points: int = 2048,
        frame: Literal["auto", "scan", "stored"] = "auto",
        mirror: bool = False,
        references: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(model, optimizer, schedule, protocol, **options)
        if not 0 <= noise < math.inf:
            raise PcgenError(f"task.noise must be a number from 0 up, not {noise}.")
        if input_points < 2:
            raise PcgenError(f"task.input_points must be at least 2, not {input_points}.")
        even_points = input_points if protocol == "shapenet55" else None
        self.cutter = Cutter(partials == "crops" or bool(even_points), difficulty, noise, even_points)
        if difficulty != "all" and not self.cutter.crops:
            raise PcgenError(
                "task.difficulty is of crops. Pass --task.partials crops, or --task.difficulty all."
            )
        self.input_points, self.frame, self.mirror, self.references = input_points, frame, mirror, references

    def create_data(self, settings: DataSettings, seed: int = 0) -> PartialData:
        self.pairs = data = PartialData(settings, self.protocol.points, seed, self.cutter, self.mirror)
        if data.withheld:  # With no truth to match, a model makes as many points as it has learnt to.
            data.points = self.about.get("points", data.points)
        data.frame = self._trained_frame() if self.about else self._new_frame()
        return data

    def adopt(self, data: ShapeData) -> None:
        assert isinstance(data, PartialData)
        self.pairs = data

    def _new_frame(self) -> ScanFrame:
        is_benchmark = self.pairs.store.layout in _BENCHMARKS.get(self.protocol.name, ())
        if self.frame == "scan" or (self.frame == "auto" and not is_benchmark):
            return ScanFrame("scan", self.input_points)
        if self.protocol.unit_ball:
            return ScanFrame("unit_ball", self.input_points, 1.0)
        if (radius := self.pairs.stored_radius("train")) and not 0.1 <= radius <= 2:
            raise PcgenError(
                f"These shapes reach {radius:.3g} from the origin, but models need a size of about 1. "
                "Pass --task.frame scan."
            )
        return ScanFrame("stored", self.input_points, radius)

    def _trained_frame(self) -> ScanFrame:
        """A model keeps the frame that it has learnt, whatever scores it. Other tasks teach the unit ball."""
        learnt = self.about.get("scan_frame", {"kind": "unit_ball", "radius": 1.0})
        frame = ScanFrame(**learnt | {"points": self.input_points})
        if self.frame != "auto" and (self.frame == "scan") != (frame.kind == "scan"):
            raise PcgenError(f"This model was not trained with task.frame {self.frame}, and cannot change.")
        radius = self.pairs.stored_radius("test") if frame.kind == "stored" else 0
        if (radius and not 0.5 <= radius / frame.radius <= 2) or (
            frame.kind == "unit_ball" and self.pairs.withheld and self.pairs.rows("test")
        ):
            raise PcgenError(
                f"This model works in its own data set's frame, which {self.pairs.settings.root} is not in. "
                "For scans in any frame, train with --task.frame scan."
            )
        return frame

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        frame = self.pairs.frame
        checkpoint["pcgen"] = checkpoint["pcgen"] | {"normalisation": frame.kind, "scan_frame": asdict(frame)}

    def source_input(self, batch: Batch) -> Tensor:
        return batch["partial"].to(self.dtype, copy=True)

    def inputs(self, batch: Batch, num_points: int | None = None) -> Inputs:
        return super().inputs(batch, num_points or self.pairs.points)

    def placed(self, points: Tensor, batch: Batch) -> Tensor:
        return points.float() * batch["scale"][:, None, None].float() + batch["centre"][:, None].float()

    def setup(self, stage: str) -> None:
        if stage != "test" or not self.pairs.withheld:
            return super().setup(stage)
        self.withheld = WithheldTest(self.pairs, self.protocol, self.references)
        self.protocol, self.metrics = self.withheld.protocol, nn.ModuleDict({"model": self.withheld.metrics})
        self.report({"chamfer_l2": None, "truth": "withheld"})

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        if not self.withheld:
            return super().test_step(batch, batch_idx)
        output = self.generate(batch)
        self.withheld.measure(output, self.placed(batch["partial"], batch), batch)
        gathered = [self.trainer.strategy.all_gather(each) for each in (output, batch["id"])]
        if self.trainer.is_global_zero:
            self.withheld.keep(*gathered)

    def on_test_epoch_end(self) -> None:
        if not self.withheld:
            return super().on_test_epoch_end()
        self._collect_scores()

    def save_results(self, folder: Path) -> None:
        if self.withheld:
            self.withheld.save(folder / "predictions")

    def conditions(self) -> dict[str, Any]:
        cutter = self.cutter
        inputs = {"crops": cutter.difficulty} if cutter.crops else {}
        return inputs | ({"noise": cutter.noise} if cutter.noise else {}) | {"frame": self.pairs.frame.kind}

    def test_notes(self) -> list[str]:
        data, rows = self.pairs, self.pairs.rows("test")
        kinds = {self.cutter.is_cropped(data.store, row) for row in rows}
        inputs = ["scans"] * (False in kinds) + [f"crops (difficulty {self.cutter.difficulty})"] * (
            True in kinds
        )
        noise = f" with noise {self.cutter.noise:g}" if self.cutter.noise else ""
        frame = "scan's own" if data.frame.kind == "scan" else "complete shape's"
        notes = [f"Inputs: {' and '.join(inputs)} of {len(rows):,} shapes{noise}, in the {frame} frame."]
        if not self.withheld:
            return [*notes, *super().test_notes()]
        notes.append(
            "This split has no truth, so nothing here measures accuracy. See the folder predictions."
        )
        if data.store.layout == "kitti" and not self.references:
            notes.append("For MMD, pass --task.references with the root of PCN's data set.")
        return notes
