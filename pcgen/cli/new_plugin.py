import re
from argparse import ArgumentParser
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from string import Template

from pcgen.errors import PcgenError
from pcgen.files import write_text
from pcgen.registry import MODELS


def run(parser: ArgumentParser, options: list[str]) -> None:
    parser.add_argument("name", help="Of the model and of its new folder, such as my_model.")
    name = parser.parse_args(options).name
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*", name):
        raise PcgenError(f"'{name}' cannot name a model. Use letters and digits, joined by _ or -.")
    module = f"pcgen_{name.lower().replace('-', '_')}"  # With the prefix, it hides no other module.
    if name in MODELS.names() or find_spec(module):
        raise PcgenError(f"The name '{name}' is taken. Choose another.")
    if Path(name).exists():
        raise PcgenError(f"{name} exists, and is left alone. Choose another name or folder.")
    class_name = re.sub(r"[_-]", "", name.title()) + "Model"
    for template in (resources.files("pcgen.cli") / "plugin_template").iterdir():
        text = Template(template.read_text("utf-8")).substitute(
            name=name, module=module, class_name=class_name
        )
        write_text(Path(name, template.name.removesuffix(".in").replace("module", module)), text)
    print(
        f"The model is in {Path(name, module)}.py. Next:\n"
        f"  pip install -e ./{name} pytest\n  pytest {name}\n  pcgen fit --config {name}/config.yaml"
    )
