"""A cloud in, the same shape out."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcgen.errors import PcgenError, some_of
from pcgen.losses import Term
from pcgen.model import Inputs, Model
from pcgen.tasks.base import Batch, Task
from pcgen.tasks.classification import describe_split, svm_accuracy
from pcgen.tasks.optimisation import Optimizer, Schedule


class SelfReconstruction(Task):
    """Rebuilds a cloud from itself. A test can also tell how well the codes separate the categories.

    Args:
        svm: Whether a test fits a linear SVM to the training split's codes and reports its accuracy. Give
            another data set's root to classify that one.
    """

    name = "self_reconstruction"
    source = "points"

    def __init__(
        self,
        model: Model,
        optimizer: Optimizer | None = None,
        schedule: Schedule | None = None,
        svm: bool | str = False,
        **options: Any,
    ) -> None:
        super().__init__(model, optimizer, schedule, **options)
        if svm and "label" in self.reads:
            raise PcgenError("This model is told the category, so its codes prove nothing. Drop task.svm.")
        self.svm = svm
        self.svm_notes: list[str] = []

    def setup(self, stage: str) -> None:
        if self.about.get("normalisation", "unit_ball") != "unit_ball":
            raise PcgenError(
                "This model has not learnt clouds in the unit ball. Pass --task.name completion."
            )
        super().setup(stage)
        if self.protocol.separate_input and not self.data.has_second_sample:
            raise PcgenError(
                f"The protocol {self.protocol.name} reads one sample and scores against another. "
                f"Prepare the data with surface_points of {2 * self.data.points} or more."
            )
        if stage == "test" and self.svm:  # Before the test's own work, which a bad root would waste.
            self._choose_svm_shapes()

    def source_input(self, batch: Batch) -> Tensor:
        separate = self.protocol.separate_input and "second_sample" in batch  # Training batches have none.
        # A copy, so that a model which edits its input cannot edit its target.
        return batch["second_sample" if separate else "truth"].clone()

    def on_test_epoch_end(self) -> None:
        """Every rank classifies all the shapes, so that none waits for another."""
        super().on_test_epoch_end()
        if self.svm:
            self._fit_svm()
        for term in self.objective.terms():
            self._test_classifier(term)

    def test_notes(self) -> list[str]:
        return [*super().test_notes(), *self.svm_notes]

    def _choose_svm_shapes(self) -> None:
        self.svm_data = data = self.data.clouds(self.svm) if isinstance(self.svm, str) else self.data
        tested = {data.store.identities[row] for row in data.rows("test")}
        for split in ("train", "val"):
            data.leave_out(split, tested)
        if seen := data.leave_out("test", set(self.about["seen_shapes"])):
            self.svm_notes = [f"Not classified, as the run has seen them ({len(seen)}): {some_of(seen)}"]

    def _fit_svm(self) -> None:
        data = self.svm_data
        if len(set(data.evaluation_set("train").labels)) < 2 or not data.rows("test"):
            self.svm_notes.append("No SVM: it needs two categories to train on, and unseen test shapes.")
            return
        train, test = (describe_split(self._code, data, split) for split in ("train", "test"))
        val = describe_split(self._code, data, "val") if data.rows("val") else None
        accuracy, penalty = svm_accuracy(train, val, test)
        title = f"Linear SVM on the codes of {data.settings.root} (C = {penalty:g})"
        self._report_accuracy("svm_accuracy", title, accuracy, len(test[1]))

    def _as_inputs(self, clouds: Tensor) -> Inputs:
        """One output point is asked for, as the decoder's work is not wanted."""
        return Inputs(points=clouds.to(self.device).to(self.dtype), num_points=1)

    def _code(self, clouds: Tensor) -> Tensor:
        code = self.model(self._as_inputs(clouds)).code
        if code is None or not code.isfinite().all():
            raise PcgenError("The model gives no finite `Output.code` to classify. Pass --task.svm false.")
        return code

    def _test_classifier(self, term: Term) -> None:
        def logits(clouds: Tensor) -> Any:
            return term.classify(self._as_inputs(clouds))

        if logits(torch.from_numpy(self.data.evaluation_set("test")[0]["truth"])[None]) is None:
            return
        known, tested = np.array(self.about["categories"]), np.array(self.data.categories)
        if np.isin(tested, known).all():
            values, labels = describe_split(logits, self.data, "test")
            accuracy = np.mean(known[values.argmax(1)] == tested[labels])
            self._report_accuracy("classifier_accuracy", "The loss's classifier", accuracy, len(labels))

    def _report_accuracy(self, key: str, title: str, accuracy: float, shapes: int) -> None:
        row = {"test shapes": str(shapes), "accuracy": f"{accuracy:.2%}"}
        self.report({key: float(accuracy), "tables": {title: [row]}})
