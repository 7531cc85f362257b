"""Prediction that needs more than its input: a class, example shapes, or nothing at all."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

import pcgen as api
from pcgen import Inputs, io
from pcgen.data.geometry import unit_ball
from pcgen.data.procedural import furniture
from pcgen.nn.pretrained import without_pretrained_weights
from pcgen.registry import MODELS
from tests.runs.tiny import EPISODES, IMAGE_ENCODER, POINT_ENCODER, tiny_run
from tests.support import small_arguments, write, z_up

PICTURE = np.pad(np.full((20, 9), 90, np.uint8), 6, constant_values=255)


def examples(folder, kind):
    for number in range(2):
        io.write_mesh(folder / f"{number}.obj", *furniture(kind, number))
    return folder


def test_examples_reach_the_model_upright_and_in_the_unit_ball(pcgen, tmp_path):
    run, clouds = (
        tiny_run(tmp_path, "fspg", EPISODES, IMAGE_ENCODER),
        np.random.default_rng(0).random((3, 256, 3)),
    )
    for number, cloud in enumerate(clouds):
        io.write_points(tmp_path / f"mugs/{number}.ply", z_up(cloud * [1, 3, 2]) * 50 + 9)
    predictor = api.load(run, "cpu")
    in_ball = [(cloud - unit_ball(cloud)[0]) / unit_ball(cloud)[1] for cloud in clouds * [1, 3, 2]]
    support = Inputs(points=torch.tensor(np.stack(in_ball)).float())
    expected = predictor.model(Inputs(predictor.read(PICTURE).tensor[None], support=support, num_points=256))
    made = predictor.predict(PICTURE, support="mugs", up="z")
    np.testing.assert_allclose(made, z_up(expected.points[0].detach()), atol=1e-6)
    assert np.abs(z_up(predictor.predict(PICTURE, support="mugs")) - made).max() > 1e-5

    io.write_image(tmp_path / "mug.png", Image.fromarray(PICTURE))
    pcgen("predict", run, "mug.png", "--support", "mugs", "--output", "mug.obj")
    assert len(io.read_shape("mug.obj").faces)
    assert "Pass --support" in pcgen("predict", run, "mug.png", "--output", "out", fails=True)
    assert "but 0 are there" in pcgen(
        "predict", run, "mug.png", "--support", "no", "--output", "out", fails=True
    )
    write(tmp_path / "mugs/cut.ply", "ply")
    assert "cut.ply" in pcgen("predict", run, "mug.png", "--support", "mugs", "--output", "out", fails=True)


def test_a_model_adapts_to_examples_and_then_forgets_them(tmp_path):
    predictor = api.load(tiny_run(tmp_path, "cgce", EPISODES | {"adapt_steps": 3}, IMAGE_ENCODER), "cpu")
    lamps, sofas = (examples(tmp_path / kind, kind) for kind in ("lamp", "sofa"))
    first, other, again = (predictor.predict(PICTURE, support=each) for each in (lamps, sofas, lamps))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()
    image = predictor.read(PICTURE).tensor[None]
    expected = predictor.model(Inputs(image, label=torch.tensor([1]), num_points=256)).points[0].detach()
    np.testing.assert_array_equal(predictor.predict(PICTURE, "table"), expected)
    for options, message in [
        ({}, "--category, one of: chair, table"),
        ({"category": "tabel"}, "Did you mean 'table'"),
        ({"category": "table", "points": 257}, "at most 256 points"),
        ({"category": "table", "seed": 1}, "one shape for each input"),
    ]:
        with pytest.raises(api.PcgenError, match=message):
            predictor.predict(PICTURE, **options)
    with pytest.raises(api.PcgenError, match="has no mesh"):
        predictor.mesh(PICTURE, category="table")


def test_a_generative_model_needs_no_input(pcgen, tmp_path):
    run = tiny_run(tmp_path, "pointflow", "self_reconstruction", POINT_ENCODER, generative=True)
    made = [
        io.read_points(path)
        for folder, seed in (("a", 0), ("b", 0), ("c", 1))
        for path in pcgen(
            "predict", run, "--samples", 2, "--points", 50, "--seed", seed, "--output", folder
        ).split()
    ]
    assert np.shape(made) == (6, 50, 3) and len(np.unique(made, axis=0)) == 4
    np.testing.assert_array_equal(made[:2], made[2:4])
    np.testing.assert_array_equal(api.load(run).sample(points=50, seed=1, number=1), made[5])


def test_the_list_of_models_tells_what_each_reads(pcgen):
    """Against what each one asks of a task, once it is built."""
    for row in json.loads(pcgen("models", "--json")):
        source, *extras = row["inputs"].split(", ")
        known = MODELS.load(row["name"]).__init__.__annotations__
        arguments = small_arguments(row["name"]) | ({"classes": 2} if "classes" in known else {})
        for read in source.split(" or "):
            encoder = (
                {"encoder": IMAGE_ENCODER if read == "image" else POINT_ENCODER} if "encoder" in known else {}
            )
            with without_pretrained_weights():
                model = api.create_model(row["name"], **arguments | encoder)
            assert model.required_inputs() == {read, *(extra.split()[0] for extra in extras)}, row["name"]
