import pytest
import torch
import yaml

from pcgen import Output, create_model
from pcgen.report.results import flat
from pcgen.runs.config import locate_data
from pcgen.tasks import SelfReconstruction
from tests.support import EXPERIMENTS, QUICKSTART, write

SHAPENET = EXPERIMENTS / "lshap_shapenet.yaml"


@pytest.fixture
def resolved(pcgen):
    return lambda *options: yaml.safe_load(pcgen("fit", "--config", *options, "--print_config"))


def test_later_files_and_options_win(resolved, tmp_path):
    extra = write(tmp_path / "extra.yaml", "optimizer: {lr: 2e-3}\nmodel.primitives: 3\ndata.batch_size: 5")
    config = resolved(
        SHAPENET, "--model.primitives", 2, "--config", extra, "--model.hidden=[8, 4]", "--data.batch_size", 7
    )
    assert config["data"]["batch_size"] == 7
    assert (config["model"]["primitives"], config["model"]["hidden"]) == (3, [8, 4])
    assert config["optimizer"] == {"name": "adam", "lr": 0.002, "betas": [0.9, 0.999], "weight_decay": 0}


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.rglob("*.yaml")), ids=lambda path: path.stem)
def test_a_printed_config_resolves_to_itself(resolved, pcgen, tmp_path, path):
    printed = write(tmp_path / "printed.yaml", pcgen("fit", "--config", path, "--print_config"))
    assert resolved(printed) == resolved(path)


def test_another_model_keeps_the_options_that_it_shares(resolved):
    model = resolved(SHAPENET, "--model.name", "atlasnet")["model"]
    assert (model["encoder"]["name"], "primitives" in model) == ("vgg16_bn.tv_in1k", False)


def test_an_encoder_is_a_name_or_a_section(resolved):
    encoder = resolved(SHAPENET, "--model.encoder.pretrained", "false")["model"]["encoder"]
    assert (encoder["name"], encoder["pretrained"]) == ("vgg16_bn.tv_in1k", False)
    assert resolved(QUICKSTART, "--model.encoder", "resnet18")["model"]["encoder"]["pretrained"] is True
    encoder = resolved(QUICKSTART, "--model.encoder.name", "pointnet")["model"]["encoder"]
    assert (encoder["name"], encoder["width"], "pretrained" in encoder) == ("pointnet", 1024, False)


def test_values_mean_what_people_wrote(resolved, tmp_path):
    saved = "\ufeffdata:\r\n  categories: [03001627, 02691156]\r\n  num_workers:\r\n"
    saved += "optimizer:\r\ntrainer: {max_time: 00:00:10:00}\r\n"
    config = resolved(QUICKSTART, "--config", write(tmp_path / "windows.yaml", saved))
    assert config["data"]["categories"] == ["03001627", "02691156"]
    assert (config["data"]["num_workers"], config["trainer"]["max_time"]) == (None, "00:00:10:00")


def test_a_loss_term_adds_to_chamfer(resolved):
    loss = resolved(QUICKSTART, "--task.loss.emd", 0.5)["task"]["loss"]
    task = SelfReconstruction(create_model("lshap", encoder="pointnet", hidden=[4]), loss=loss)
    terms = task.objective(Output(torch.zeros(1, 4, 3)), torch.tensor([[[2.0, 0, 0]] * 4]))
    assert {name: term.item() for name, term in terms.items()} == pytest.approx({"chamfer": 8, "emd": 1})


def test_one_batch_is_not_all_batches(resolved):
    trainer = resolved(QUICKSTART, "--trainer.limit_val_batches=1", "--trainer.limit_test_batches=1.0")[
        "trainer"
    ]
    assert (repr(trainer["limit_val_batches"]), repr(trainer["limit_test_batches"])) == ("1", "1.0")


def test_help_shows_the_chosen_models_options(pcgen):
    assert "How many primitives to learn" in pcgen("fit", "--config", QUICKSTART, "--help")
    text = " ".join(pcgen("fit", "--help").split())
    assert "--data.root" in text
    assert "or a share. (type: int | float," in text and " at 0x" not in text


def test_every_data_set_is_stored_so_that_any_folder_finds_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = {"data": {"root": "."}, "task": {"svm": "later"}, "model": {"pretrain_data": "data/more"}}
    locate_data(config)
    assert list(flat(config).values()) == [str(tmp_path / name) for name in ("", "later", "data/more")]
    config = {"data": {"root": "."}, "task": {"svm": True}, "model": {"pretrain_data": "procedural:4"}}
    locate_data(config)
    assert list(flat(config).values())[1:] == [True, "procedural:4"]


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--model.primitivs", 2, "Did you mean 'model.primitives'"),
        ("--model.name", "lshapp", "Did you mean 'lshap'"),
        ("--model.encoder.frozn", "all", "Did you mean 'model.encoder.frozen'"),
        ("--trainer.max_epoch", 2, "Did you mean 'trainer.max_epochs'"),
        ("--task.name", "single-view", "Did you mean 'single_view'"),
        ("--task.protocol", "disertation", "Did you mean 'dissertation'"),
        ("--task.loss.chamfr", 1, "Did you mean 'chamfer'"),
        ("--data.batch_size", "many", "data.batch_size"),
        ("--data.batch_size", 0, "at least 1"),
        ("--data.background", "green", "data.background"),
        ("--data", "somewhere", "is a section"),
        ("--model.primitives", 0, "must be positive"),
        ("--optimizer.lr", -1, "optimizer"),
        ("--model.encoder", "pointnet", "supplies 'image', but the model reads 'points'"),
        ("--trainer.accelerator", "abacus", "abacus"),
        ("--trainer.precision", "bf16-true", "bf16-mixed"),
        ("--trainer.limit_val_batches", "few", "limit_val_batches"),
        ("--trainer.max_time", "soon", "DD:HH:MM:SS"),
        ("--trainer.strategy", "{class_path: os.system}", "imports nothing"),
        ("--config", "gone.yaml", "gone.yaml: No such file"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(pcgen, tmp_path, cache, option, value, message):
    assert message in pcgen("fit", "--config", QUICKSTART, option, value, fails=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("model: [", "not valid YAML on line 1"),
        ("data: {}\ndata: {}", "given twice"),
        ("", "a mapping of sections"),
    ],
)
def test_a_bad_file_is_named(pcgen, tmp_path, saved, message):
    error = pcgen("fit", "--config", write(tmp_path / "bad.yaml", saved), fails=True)
    assert "bad.yaml" in error
    assert message in error
