"""Resolves a config. Each section's `name` picks a class, whose signature gives its options and help."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError, ArgumentParser

from pcgen.data.discover import PROCEDURAL, locate
from pcgen.data.settings import DataSettings
from pcgen.errors import PcgenError, unknown
from pcgen.nn.encoders import EncoderSpec, encoder_class
from pcgen.registry import MODELS
from pcgen.report.results import flat
from pcgen.runs.layers import Config, nested
from pcgen.runs.trainer import add_trainer_options
from pcgen.tasks import TASKS
from pcgen.tasks.optimisation import OPTIMIZERS, SCHEDULES


def _from_table(kind: str, table: Mapping[str, type], name: str) -> type:
    if name not in table:
        raise unknown(kind, name, table)
    return table[name]


_CLASS_BY_NAME: dict[str, Callable[[str], type]] = {
    "task": partial(_from_table, "task", TASKS),
    "model": MODELS.load,
    "optimizer": partial(_from_table, "optimizer", OPTIMIZERS),
    "lr_scheduler": partial(_from_table, "lr_scheduler", SCHEDULES),
}
_DEFAULT_NAMES = {"task": "single_view", "optimizer": "adam", "lr_scheduler": "constant"}
_OTHER_DATA = (("task", "svm"), ("model", "pretrain_data"))
_WANDB_OPTIONS: dict[str, tuple[Any, str]] = {
    "project": (str, "Log to this Weights & Biases project. Without one, W&B is off."),
    "entity": (str, "The team or user that owns the project."),
    "artifact": (bool, "Upload the best checkpoint when training finishes."),
}


def arguments(section: Config) -> Config:
    return {key: value for key, value in section.items() if key != "name"}


def merge(layers: Iterable[Config]) -> Config:
    """Later layers win. When one renames a section, earlier options that the new class lacks are dropped."""
    config: Config = {}
    for layer in map(nested, layers):
        for key, value in layer.items():
            if value is not None:  # A section with nothing under it
                value = _as_section(value) if key in _CLASS_BY_NAME else value
                if key == "task" and isinstance(terms := value.get("loss"), dict):
                    value["loss"] = {name: _as_section(term, "weight") for name, term in terms.items()}
                config[key] = _overlay(config.get(key), value, _CLASS_BY_NAME.get(key, encoder_class))
    return config


def _as_section(value: object, key: str = "name") -> Config:
    return dict(value) if isinstance(value, dict) else {key: value}


def _overlay(old: object, new: object, find_class: Callable[[str], type]) -> object:
    if not isinstance(new, dict) or old is None:
        return new
    section = _as_section(old)  # As in `encoder: resnet18`, then `--model.encoder.pretrained false`.
    if "name" in section and new.get("name", section["name"]) != section["name"]:
        known = _options(find_class(str(new["name"])))
        section = {option: value for option, value in section.items() if option in known}
    return section | {key: _overlay(section.get(key), value, encoder_class) for key, value in new.items()}


def _options(section_class: type) -> set[str]:
    """A constructor's arguments, with those that it passes on to its base class."""
    parser = ArgumentParser()
    return set(parser.add_class_arguments(section_class, fail_untyped=False))


def build_parser(config: Config) -> ArgumentParser:
    """The options that `config`'s names allow. Sections that it leaves out get their default names."""
    parser = ArgumentParser(
        prog="pcgen fit", exit_on_error=False, add_help=False, usage="pcgen fit [OPTION ...]"
    )
    parser.add_argument("--seed_everything", type=int, default=0, help="Seed of weights, order and draws.")
    for key, find_class in _CLASS_BY_NAME.items():
        section = config.setdefault(key, {})
        if (name := section.get("name", _DEFAULT_NAMES.get(key))) is None:
            parser.add_argument(
                "--model.name", type=str, help="One of `pcgen models`; it adds its options here."
            )
            continue
        section_class = find_class(str(name))
        parameters = inspect.signature(section_class).parameters.values()
        encoders = [each for each in parameters if each.annotation in (EncoderSpec, "EncoderSpec")]
        given_by_fit = {"model", "optimizer", "schedule"} if key == "task" else set()
        _add_section(
            parser, key, str(name), section_class, {*given_by_fit, *(each.name for each in encoders)}
        )
        for encoder in encoders:
            spec = _as_section(section.get(encoder.name, {}))
            if "name" not in spec:
                spec = _as_section(encoder.default) | spec
            section[encoder.name] = spec
            _add_section(
                parser, f"{key}.{encoder.name}", spec["name"], encoder_class(str(spec["name"])), set()
            )
    parser.add_class_arguments(DataSettings, "data")
    add_trainer_options(parser)
    for name, (kind, description) in _WANDB_OPTIONS.items():
        parser.add_argument(f"--wandb.{name}", type=kind | None, help=description)
    return parser


def _add_section(parser: ArgumentParser, key: str, name: str, section_class: type, skip: set[str]) -> None:
    parser.add_argument(f"--{key}.name", type=str, default=name)
    parser.add_class_arguments(section_class, key, skip={"name", *skip})


def resolve(layers: Iterable[Config]) -> Config:
    """Checked, with every default filled in, as plain values."""
    config = merge(layers)
    if not config.get("model", {}).get("name"):
        raise PcgenError(
            "No model is chosen. Pass --model.name NAME, or --config experiments/quickstart.yaml."
        )
    parser = build_parser(config)
    known = [*flat(parser.get_defaults().as_dict()), "data.root"]
    for path in flat(config):
        if path.endswith(".class_path"):
            raise PcgenError(f"{path}: a config names registered classes with `name`, and imports nothing.")
        if not any(path == option or path.startswith(f"{option}.") for option in known):
            if any(option.startswith(f"{path}.") for option in known):
                raise PcgenError(f"'{path}' is a section. Give it options, as in --{path}.OPTION VALUE.")
            raise unknown("option", path, known)
    if "root" not in config.get("data", {}):
        raise PcgenError("No data is chosen. Pass --data.root PATH.")
    try:
        return json.loads(json.dumps(parser.parse_object(config).as_dict()))
    except ArgumentError as error:
        raise PcgenError(" ".join(str(error).replace("Parser key", "Bad value for").split())) from None


def locate_data(config: Config) -> None:
    """Make its data sets mean the same from any folder. Only the run's own must be there already."""
    config["data"]["root"] = locate(config["data"]["root"])
    for section, option in _OTHER_DATA:
        if isinstance(root := config[section].get(option), str) and root and not root.startswith(PROCEDURAL):
            config[section][option] = str(Path(root).expanduser().resolve())


def as_yaml(config: Config) -> str:
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
