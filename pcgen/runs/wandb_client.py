"""Opens a W&B run without prompting, hanging or sending more than was asked for."""

import json
import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pcgen.errors import first_line
from pcgen.files import cache_folder, digest, write_text
from pcgen.report.results import flat
from pcgen.runs.layers import Config

log = logging.getLogger(__name__)

# Read as the client starts. With no image's name, it would ask Kubernetes for one.
_ENVIRONMENT = {"WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true", "WANDB_DOCKER": ""}
# The user's own WANDB_<NAME> wins over each.
_SETTINGS: dict[str, Any] = {
    "console": "off",
    "host": "",
    "save_code": False,
    "disable_git": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
    "symlink": False,
    "init_timeout": 20,
    "finish_timeout": 60,
}


class Client:
    """One stretch of a W&B run. `note` is from `destination`, and is kept for the next stretch."""

    def __init__(self, about: Config, folder: Path, note: Config) -> None:
        self.run, self.note, self.path = _open(about, folder, note), note, _note_path(about)
        run = self.run
        if run.offline:  # A sync would repeat steps, and send only the summary's new values.
            run.summary.update(note.get("summary", {}))
            sync = f"wandb sync {shlex.quote(str(folder / 'wandb'))}"
            log.info("W&B logs offline. To upload, after `wandb login`: %s", sync)
        elif not run.disabled:
            note["next_step"] = run.step
            log.info("W&B: %s", run.url)
        self._remember(project=run.project, entity=run.entity or None, id=run.id)

    def log(self, values: dict[str, Any], step: int) -> None:
        """Each step counts once, though it may come again after a kill."""
        if step >= self.note.get("next_step", 0):
            self.run.log(values, step=step, commit=True)
            self._remember(next_step=step + 1)

    def finish(self, succeeded: bool) -> None:
        import wandb

        try:
            self._remember(
                summary={key: each for key, each in dict(self.run.summary).items() if key[0] != "_"}
            )
            self.run.finish(exit_code=0 if succeeded else 1)
        except Exception:
            wandb.teardown()  # Or else it would find out noisily, at exit, that its process has died.
            raise

    def _remember(self, **values: Any) -> None:
        self.note |= values
        if not self.run.disabled:
            write_text(self.path, json.dumps(self.note, default=dict))


def destination(about: Config, options: Config) -> Config | None:
    """Where this user has asked to log the run, now or earlier.

    Nothing in a run's folder has a say in this, since that may be someone else's.
    """
    note, given = {}, {name: value for name, value in options.items() if value is not None}
    with suppress(OSError, ValueError):
        note = json.loads(_note_path(about).read_bytes())
    if _in_sweep():
        given["project"] = os.environ.get("WANDB_PROJECT", "uncategorized")
    is_the_same = all(given[name] == note.get(name) for name in given.keys() & {"project", "entity"})
    note = (note if is_the_same else {"project": note.get("project")}) | given
    return note if note.get("project") else None


@contextmanager
def never_fatal() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("W&B failed (%s), but the run's own folder lacks nothing.", first_line(error))


def _open(about: Config, folder: Path, note: Config) -> Any:
    """Online if that works, and otherwise offline."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    import wandb

    settings = {name: each for name, each in _SETTINGS.items() if f"WANDB_{name.upper()}" not in os.environ}
    arguments = _description(about["config"], folder)
    arguments |= {"dir": folder, "settings": settings, "resume": "allow", "reinit": "create_new"}
    if not _in_sweep():  # Or else the agent has set these.
        arguments |= {"project": note["project"], "entity": note.get("entity")}
        arguments["id"] = note.get("id", about["id"])
    try:
        if wandb.setup().settings.mode == "online" and not wandb.login(prompt=False, verify=False):
            raise wandb.Error("nobody is logged in")
        return wandb.init(**arguments)
    except (wandb.Error, TimeoutError) as error:
        log.warning("W&B goes on offline: %s", first_line(error))
        wandb.teardown()  # The failed attempt still holds the run's id.
        return wandb.init(**arguments, mode="offline")


def _in_sweep() -> bool:
    return "WANDB_SWEEP_ID" in os.environ


def _note_path(about: Config) -> Path:
    return cache_folder("wandb") / f"{digest(about['id'])}.json"


def _description(config: Config, folder: Path) -> dict[str, Any]:
    options = {
        name: Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
        for name, value in flat(config).items()
    }
    task, model, data = (options[name][:40] for name in ("task.name", "model.name", "data.root"))
    return {
        "name": f"{model}-{data}-{folder.resolve().name.removeprefix(f'{model}-')}",
        "group": f"{task}-{model}-{data}",
        "job_type": task,
        "tags": [task, model, data],
        "config": options,
    }
