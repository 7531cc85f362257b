"""Models that a task cannot train, and what it tells the user to do."""

from shutil import copytree

import numpy as np
import pytest

from pcgen import PcgenError, create_model
from pcgen.tasks import TASKS
from tests.support import CLOUD_MODEL, TINY, options, small_arguments

PICTURES = {"encoder": {"name": "test_resnet", "pretrained": False}}


@pytest.mark.parametrize(
    ("task", "name", "encoder", "remedy"),
    [
        ("single_view", "pcn", {}, "--model.encoder resnet18.a1_in1k, or --task.name self_reconstruction"),
        ("completion", "lshap", PICTURES, "--model.encoder pointnet, or --task.name single_view"),
        ("completion", "psgn", PICTURES, "Pass --task.name single_view"),
        ("single_view", "adapointr", {}, "Pass --task.name self_reconstruction or completion"),
        ("single_view", "wallace", PICTURES, "Pass --task.name few_shot"),
    ],
)
def test_a_model_that_reads_something_else_is_given_a_remedy_that_suits_it(task, name, encoder, remedy):
    with pytest.raises(PcgenError, match=remedy):
        TASKS[task](create_model(name, **small_arguments(name), **encoder))


def test_one_shape_in_a_step_is_refused_only_with_batch_norm(pcgen):
    single = {"data": {"batch_size": 1}, "trainer": {"max_steps": 1, "limit_val_batches": 1}}
    arguments = ["fit", *options(TINY, CLOUD_MODEL, single), "--run_dir", "run"]
    assert "Raise data.batch_size" in pcgen(*arguments, fails=True)
    pcgen(*arguments, "--model.name", "foldingnet", "--model.encoder", "pcn")


@pytest.mark.parametrize("categories", ["all", "chair,lamp"])
def test_a_split_that_the_data_lacks_is_given_a_remedy_that_works(pcgen, categories):
    arguments = ["--task.name", "few_shot", "--task.split", "modelnet", "--data.categories", categories]
    message = pcgen("fit", *options(TINY), *arguments, fails=True)
    assert "It has: " in message and "--task.novel" in message and "categories all" not in message


def test_a_dense_decoder_asks_for_a_second_training_shape(pcgen, tmp_path):
    for seed, split in enumerate(["train", "val"]):
        (tmp_path / "one" / split).mkdir(parents=True)
        np.save(tmp_path / "one" / split / f"{split}.npy", np.random.default_rng(seed).random((32, 3)))
    arguments = ["--task.name", "self_reconstruction", "--model.name", "pointfcae", "--data.root", "one"]
    assert "Add more training shapes" in pcgen("fit", *arguments, fails=True)


def test_under_another_task_a_model_keeps_the_frame_that_it_learnt_or_is_refused(pcgen, cloud_run):
    crops = ["--task.name", "completion", "--task.partials", "crops", "--task.input_points", 64]
    quick = ["--metrics", "chamfer_l2", "--task.retrieval", "false", "--trainer.limit_test_batches", 1]
    assert "in the complete shape's frame" in pcgen("test", copytree(cloud_run, "whole"), *crops, *quick)
    pcgen("fit", *options(TINY, CLOUD_MODEL), *crops, "--trainer.max_steps", 1, "--run_dir", "parts")
    assert "Pass --task.name completion" in pcgen(
        "test", "parts", "--task.name", "self_reconstruction", fails=True
    )
