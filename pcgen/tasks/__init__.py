"""What a model is asked to do: LightningModules that own the inputs, the objective and the scores."""

from pcgen.tasks.base import Task
from pcgen.tasks.completion import Completion
from pcgen.tasks.few_shot import FewShot
from pcgen.tasks.self_reconstruction import SelfReconstruction
from pcgen.tasks.single_view import SingleView

TASKS: dict[str, type[Task]] = {
    task.name: task for task in (SingleView, SelfReconstruction, FewShot, Completion)
}
