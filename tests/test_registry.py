import json
import subprocess
import sys

import pytest

import pcgen as api
from tests.support import TINY, options


def modules_after(code):
    command = [sys.executable, "-c", f"{code}; import sys; print(); print(*sys.modules)"]
    return subprocess.check_output(command, text=True).splitlines()[-1].split()


def test_listing_and_help_import_no_torch():
    code = "import pcgen, pcgen.cli.main as cli; pcgen.list_models(); cli.main([])"
    assert "torch" not in modules_after(code)


def test_only_the_model_asked_for_is_imported():
    imported = modules_after("import pcgen; pcgen.create_model('atlasnet', encoder='pointnet', hidden=[4])")
    assert "pcgen_plugins.atlasnet" in imported
    assert "pcgen_plugins.lshap" not in imported
    assert "timm" not in imported


@pytest.mark.parametrize(
    ("name", "arguments", "nearest"),
    [
        ("lshape", {}, "lshap"),
        ("AtlasNet", {}, "atlasnet"),
        ("lshap", {"primitive": 2}, "primitives"),
        ("lshap", {"encoder": "pointnett"}, "pointnet"),
        ("lshap", {"encoder": "resnet18.a1_in1kk"}, "resnet18.a1_in1k"),
        ("lshap", {"encoder": {"name": "pointnet", "widht": 2}}, "width"),
    ],
)
def test_a_misspelling_suggests_the_nearest(name, arguments, nearest):
    with pytest.raises(api.PcgenError, match=f"Did you mean '{nearest}'"):
        api.create_model(name, **arguments)


def test_models_lists_name_inputs_paper_and_package(pcgen):
    listed = {row["name"]: row for row in json.loads(pcgen("models", "--json"))}
    assert list(listed) == api.list_models()
    assert listed["atlasnet"] == {
        "name": "atlasnet",
        "inputs": "image or points",
        "paper": "Groueix et al., CVPR 2018",
        "package": "pcgen",
    }
    assert "primitives: 8" in pcgen("models", "lshap")
    assert "Did you mean 'models'" in pcgen("model", fails=True)


LABELLED = """
import torch, pcgen

class ByLabel(pcgen.Model):
    reads = ("points", "label")

    def __init__(self):
        super().__init__()
        self.clouds = torch.nn.Parameter(torch.rand(3, 2048, 3))

    def forward(self, inputs):
        assert inputs.image is None
        return pcgen.Output(self.clouds[inputs.label])
"""


def test_a_model_that_reads_the_label_is_marked_and_needs_a_category(pcgen, install_plugin, tmp_path):
    install_plugin("labelled", LABELLED, "[pcgen.models]\nby_label = labelled:ByLabel")
    pcgen("fit", *options(TINY, {"model": "by_label", "task": "self_reconstruction"}), "--run_dir", "run")
    assert "true category" in pcgen("test", "run", "--metrics", "chamfer_l2")
    assert "reads labels" in pcgen("test", "run", "--data.categories", "lamp", fails=True)
    predict = ["predict", "run", next(tmp_path.glob("run/test/*/inputs/*")), "--output", "out.ply"]
    assert "--category, one of: chair, lamp, table" in pcgen(*predict, fails=True)
    pcgen(*predict, "--category", "lamp")
