"""Config files and dotted overrides, as nested mappings in the order given."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from pcgen.errors import PcgenError, reading, unknown

Config = dict[str, Any]


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text, for its option's type to convert, just as on the command line.

    YAML's own guesses would read the synset 03001627 as an octal number and 10:00 as 600.
    """

    def construct_scalar(self, node: Any) -> Any:
        is_null = not node.style and node.value in ("", "~", "null")
        return None if is_null else super().construct_scalar(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise PcgenError(f"'{repeated[0]}' is given twice. Keep one.")
        return super().construct_mapping(node, deep)


def read_config(path: str | Path) -> Config:
    """Where there is no such file, `experiments/NAME` means the config that is installed with pcgen."""
    file = Path(path)
    if file.parts[:1] == ("experiments",) and not file.exists():
        file = _shipped(file)
    with reading(path, "YAML config"):
        config = _parse(file.read_bytes())
        if not isinstance(config, dict):
            raise PcgenError("a config is a mapping of sections, such as `model: {name: lshap}`.")
        return config


def _shipped(path: Path) -> Path:
    folder = Path(str(resources.files("pcgen.experiments")))
    configs = {Path("experiments", each.relative_to(folder)): each for each in folder.rglob("*.yaml")}
    if path not in configs:
        raise unknown("config", str(path), map(str, configs))
    return configs[path]


def parse_options(options: Sequence[str]) -> list[Config]:
    """One layer for each `--config FILE`, `--section.option VALUE` or `--section.option=VALUE`."""
    layers, rest = [], list(options)
    while rest:
        option, equals, text = rest.pop(0).partition("=")
        if not option.startswith("--"):
            raise PcgenError(
                f"Unexpected '{option}'. Options look like --config FILE or --data.categories A,B."
            )
        if not equals and (not rest or rest[0].startswith("--")):
            raise PcgenError(f"{option} needs a value.")
        text = text if equals else rest.pop(0)
        if option == "--config":
            layers.append(read_config(text))
            continue
        with reading(option, "value"):
            value: Any = _parse(text) if text.startswith(("[", "{")) else text
        layers.append({option[2:]: value})
    return layers


def nested(layer: Config) -> Config:
    """`{"data.root": Path("a")}` as `{"data": {"root": "a"}}`."""
    result: Config = {}
    for key, value in layer.items():
        *sections, option = str(key).split(".")
        section = result
        for name in sections:
            if not isinstance(section.setdefault(name, {}), dict):
                section[name] = {"name": section[name]}
            section = section[name]
        if isinstance(value, dict):
            earlier = section.get(option)
            value = (earlier if isinstance(earlier, dict) else {}) | nested(value)
        section[option] = str(value) if isinstance(value, Path) else value
    return result


def _parse(text: str | bytes) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise PcgenError(f"not valid YAML{line}: {error.problem}.") from None
