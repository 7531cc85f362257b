"""How much of a real `fit` goes to the model's step, for each task at laptop size."""

import logging
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from pcgen.cli.process import running_lightning
from pcgen.nn.pretrained import without_pretrained_weights
from pcgen.runs.fit import fit
from pcgen.runs.layers import Config, read_config
from pcgen.runs.listening import Listener
from pcgen.runs.opening import Run
from pcgen.runs.saving import WORK_PER_SAVE

from .processes import shapes
from .table import Figure, Row, Setup, Table, milliseconds

# Each is a config in experiments/cpu/, and changes to it.
RECIPES: dict[str, tuple[str, Config]] = {
    "L-SHAP": ("lshap_modelnet", {}),
    "FSPG": ("fspg_modelnet", {"task": {"split": None, "novel": "chair", "train_episodes": 120}}),
    "AttnFold": ("attnfold_self_modelnet", {}),
    "AtlasNet": ("atlasnet_completion_modelnet", {}),
}
METHOD = (
    "A real `fit` of each task's laptop recipe, from the end of its first step to that of its first "
    "validation, with the trunk's outputs and the pictures cached, when steps are shortest. The step "
    "is the forward pass, the loss, the backward pass and the optimiser. Around it are loading, converting "
    "pictures, logging and Lightning's loop, and for checkpoints the most that they may take, which is "
    f"{1 / WORK_PER_SAVE:.0%}. The target is 90%. Validation, with its pictures, is given apart, as a share "
    "of the whole."
)


class Stopwatch(Listener):
    """Gives each moment to the innermost timed call, but for those within a validation."""

    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self.clock, self.since = clock, clock()
        self.running, self.seconds, self.steps = ["around"], Counter[str](), -1

    def begin(self, run: Run) -> None:
        task, trainer = run.task, run.task.trainer
        self._time(task, "training_losses", "step")
        self._time(task, "inputs", "around")
        self._time(task, "backward", "step")
        self._time(trainer.fit_loop.epoch_loop.val_loop, "run", "validation")
        # The optimiser calls the model, so its own work begins only with this hook.
        task.on_before_optimizer_step = lambda _: self._enter("step")
        trainer.optimizers[0].register_step_post_hook(self._end_step)

    def _end_step(self, *_: object) -> None:
        self._leave()
        self.steps += 1
        if not self.steps:
            self.seconds.clear()

    def _time(self, owner: object, method: str, name: str) -> None:
        function = getattr(owner, method)

        def timed(*arguments: Any, **keywords: Any) -> Any:
            self._enter(name)
            result = function(*arguments, **keywords)
            self._leave()
            return result

        setattr(owner, method, timed)

    def _enter(self, name: str) -> None:
        self._book()
        self.running.append("validation" if "validation" in self.running else name)

    def _leave(self) -> None:
        self._book()
        self.running.pop()

    def _book(self) -> None:
        before, self.since = self.since, self.clock()
        self.seconds[self.running[-1]] += self.since - before


def measure(label: str, setup: Setup) -> Row:
    name, changes = RECIPES[label]
    config, watch = read_config(f"experiments/cpu/{name}.yaml"), Stopwatch()
    epochs = config["trainer"].get("check_val_every_n_epoch", 1)
    trainer = {"accelerator": "cpu", "enable_progress_bar": False, "max_epochs": epochs}
    layers = [config, changes, {"data.root": shapes(setup, 10 if setup.toy else 100), "trainer": trainer}]
    if setup.toy:
        layers.append({"data.batch_size": 4, "trainer.max_steps": 3})
    task = config["task"]["name"]
    fills_caches = [[]] * (task in ("single_view", "few_shot"))  # The same seed shows the same views.
    for listeners in [*fills_caches, [watch]]:
        with without_pretrained_weights(), running_lightning():
            fit(*layers, run_dir=tempfile.mkdtemp(dir=setup.scratch), listeners=listeners)
    step, around, validation = (watch.seconds[part] for part in ("step", "around", "validation"))
    around += (step + around) / WORK_PER_SAVE
    return {
        "Task": f"`{task}`",
        "Model": label,
        "Step": milliseconds(step / watch.steps),
        "Around it": milliseconds(around / watch.steps),
        "In the step": Figure(100 * step / (step + around), "%", at_least=90),
        "Validation": Figure(100 * validation / (step + around + validation), "%"),
    }


def tables(setup: Setup) -> Iterator[Table]:
    logging.getLogger("pcgen").setLevel(logging.ERROR)
    labels = list(RECIPES)[:1] if setup.toy else RECIPES
    yield Table("Where an epoch goes", METHOD, (measure(label, setup) for label in labels))
