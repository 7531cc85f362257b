"""Tasks and data, from a resolved config."""

from lightning import seed_everything

from pcgen.data.module import ShapeData
from pcgen.data.settings import DataSettings
from pcgen.errors import PcgenError
from pcgen.model import Model, create_model
from pcgen.runs.config import arguments
from pcgen.runs.layers import Config
from pcgen.tasks import TASKS, Task
from pcgen.tasks.optimisation import OPTIMIZERS, SCHEDULES


def create_task(config: Config, model: Model) -> Task:
    optimizer = OPTIMIZERS[config["optimizer"]["name"]](**arguments(config["optimizer"]))
    schedule = SCHEDULES[config["lr_scheduler"]["name"]](**arguments(config["lr_scheduler"]))
    return TASKS[config["task"]["name"]](model, optimizer, schedule, **arguments(config["task"]))


def new_task_and_data(config: Config) -> tuple[Task, ShapeData]:
    """The task is built first, so that a bad option is refused before any data is prepared."""
    settings = DataSettings(**config["data"])
    task = create_task(config, _new_model(config))
    data = task.create_data(settings, config["seed_everything"])
    classes = len(data.categories)
    if config["model"].get("classes", classes) != classes:  # A resumed run knows them already.
        config["model"]["classes"] = classes
        task = create_task(config, _new_model(config))
        task.adopt(data)
    task.attach(classes)
    return task, data


def _new_model(config: Config) -> Model:
    try:
        seed_everything(config["seed_everything"], verbose=False)
        return create_model(**config["model"])
    except PcgenError:
        raise
    except ValueError as error:
        raise PcgenError(f"The model {config['model']['name']} cannot be built: {error}") from error
