import os
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

import pcgen as api
from pcgen import io, ops
from pcgen.data.module import ShapeData
from pcgen.data.procedural import furniture
from pcgen.data.settings import DataSettings
from pcgen.io import read_points, write_points
from pcgen.nn import folding
from pcgen.runs.fit import fit
from tests.photos import pasted
from tests.runs.tiny import tiny_run
from tests.support import FROZEN_ENCODER, QUICKSTART, TINY, run_process, write, z_up

CLOUD = np.random.default_rng(0).normal(size=(3000, 3)) * [1, 2, 3]
BAR = np.pad(np.full((30, 10, 2), [90, 255], np.uint8), ((10, 8), (20, 18), (0, 0)))
CLUTTER = np.random.default_rng(0).integers(256, size=(48, 48, 3))


def save(path, picture):
    io.write_image(Path(path), picture.convert("RGB") if Path(path).suffix.lower() != ".png" else picture)


def test_a_picture_gives_the_same_cloud_however_it_comes(pcgen, image_run):
    saved = {
        "white.png": pasted(BAR, 255).convert("L"),
        "black.BMP": pasted(BAR, 0),
        "clear.png": pasted(BAR),
        "wide.tif": pasted(BAR, (0, 200, 0), (300, 70), (231, 5)),
    }
    for name, picture in saved.items():
        save(name, picture)
    printed = pcgen("predict", image_run, *saved, "--output", "out").split()
    predictor, pixels = api.load(image_run), np.array(pasted(BAR, 255))[..., :3]
    expected, tensor = predictor.predict(pixels), torch.tensor(pixels).permute(2, 0, 1) / 255
    assert (len(printed), expected.shape) == (4, (2048, 3))
    others = [
        *saved.values(),
        "clear.png",
        pixels / 255,
        pixels[..., 0],
        tensor,
        tensor[None].requires_grad_(),
    ]
    for cloud in (*map(read_points, printed), *map(predictor.predict, others)):
        np.testing.assert_allclose(cloud, expected, atol=1e-6)
    assert np.abs(predictor.predict(pixels.swapaxes(0, 1)) - expected).max() > 1e-4

    pixels[pixels[..., 0] == 90] = 206, 40, 43  # As bright, and this model has seen no colour.
    np.testing.assert_allclose(predictor.read(pixels).tensor, predictor.read(tensor).tensor, atol=0.01)
    for wrong, message in ((CLOUD, "must be .H, W."), (tensor - 0.5, "must hold 0 to 1")):
        with pytest.raises(api.PcgenError, match=message):
            predictor.predict(wrong)


@pytest.mark.slow
def test_a_trained_model_sees_the_same_shape_on_any_ground_and_off_centre(tmp_path):
    data = {"root": "procedural:40", "categories": ["chair", "lamp", "table"], "image_size": 48}
    trainer = {**TINY["trainer"], "max_epochs": 30, "check_val_every_n_epoch": 30}
    predictor = api.load(
        fit(QUICKSTART, {"data": data, "trainer": trainer, "task": {"train_points": 256}}, run_dir=tmp_path)
    )
    shapes = ShapeData(DataSettings(**data | {"image_size": 128}), 2048, images=True).evaluation_set("test")
    distances, swapped = [], []
    for index in range(len(shapes)):
        item, other = shapes[index], shapes[(index + len(shapes) // 3) % len(shapes)]
        view = shapes.store.view(item["row"], item["view"])
        photos = [pasted(view, ground) for ground in (None, 255, 0)] + [
            pasted(view, 255, (400, 200), (260, 9))
        ]
        clouds = torch.tensor(np.stack([predictor.predict(photo) for photo in photos]))
        distances.append(ops.chamfer_distance(clouds, torch.tensor(item["truth"]).expand(4, -1, -1)))
        swapped.append(ops.chamfer_distance(clouds[:1], torch.tensor(other["truth"])[None]))
    distances = torch.stack(distances)
    assert distances.mean() < torch.cat(swapped).mean() / 3  # The model does look at its input.
    assert (distances.amax(1) / distances.amin(1)).max() < 1.1


def test_folders_keep_their_sub_folders_and_a_bad_file_stops_no_other(pcgen, image_run, tmp_path):
    for name in ("a.png", "a.bmp", "deep/er/b.v2.png", ".hidden/c.png"):
        save(f"in/{name}", pasted(BAR, 255))
    save("in/busy.png", pasted(BAR, CLUTTER))
    write(tmp_path / "in/cut.png", b"\x89PNG")
    write(tmp_path / "in/notes.md", "")
    message = pcgen("predict", image_run, "in", "--output", "out", "--format", "npy", fails=True)
    assert "cut.png: not a readable image" in message and "busy.png: its background is not plain" in message
    assert "2 of 5 inputs" in message
    written = sorted(str(path.relative_to("out")) for path in Path("out").rglob("*.*"))
    assert written == ["a_bmp.npy", "a_png.npy", "deep/er/b.v2.npy"]


@pytest.mark.parametrize("mask", ["masks/busy.png", "in/sub/busy_mask.png", "in/masks/sub/busy.png"])
def test_a_mask_parts_the_object_from_a_busy_ground(pcgen, image_run, mask):
    save("in/sub/busy.png", pasted(BAR, CLUTTER))
    save(mask, Image.fromarray(BAR[..., 1]))
    given = {"masks/busy.png": mask, "in/sub/busy_mask.png": "in"}.get(mask, "in/masks")
    (written,) = pcgen("predict", image_run, "in", "--mask", given, "--output", "out").split()
    predictor = api.load(image_run)
    for cloud in (read_points(written), predictor.predict("in/sub/busy.png", mask=BAR[..., 1] > 0)):
        np.testing.assert_allclose(cloud, predictor.predict(pasted(BAR)), atol=1e-6)


@pytest.mark.parametrize(("output", "form"), [("in", "ply"), ("in/results", "xyz"), ("elsewhere", "npy")])
def test_a_command_can_be_repeated_until_its_result_is_edited(pcgen, cloud_run, tmp_path, output, form):
    write_points("in/a.pcd", CLOUD)
    write(tmp_path / "in/README.txt", "Scans")
    command = ["predict", cloud_run, "in", "--output", output, "--format", form]
    assert pcgen(*command).split() == pcgen(*command, "--points", 9).split() == [f"{output}/a.{form}"]
    assert read_points(f"{output}/a.{form}").shape == (9, 3)
    if output != "in":
        assert pcgen("predict", cloud_run, output, "--output", "again").split() == ["again/a.ply"]
    if output == "elsewhere":
        np.save("elsewhere/a.npy", CLOUD)
        assert "would be overwritten" in pcgen(*command, fails=True)


def test_a_cloud_comes_back_in_its_own_position_units_and_precision(pcgen, cloud_run):
    write_points("survey.ply", CLOUD / 100 + 5_000_000.123)
    pcgen("predict", cloud_run, "survey.ply", "--output", "out.pcd")
    predictor = api.load(cloud_run, "cpu")
    expected = predictor.predict(CLOUD)
    np.testing.assert_allclose((read_points("out.pcd") - 5_000_000.123) * 100, expected, atol=0.01)
    assert predictor.predict(torch.tensor(CLOUD).float()).dtype == np.float32
    gappy = np.concatenate([np.full((5, 3), np.nan), CLOUD + 7, np.zeros((900, 3))])
    np.testing.assert_allclose(predictor.predict(gappy), expected + 7, atol=1e-4)


def test_moving_and_scaling_a_scan_moves_and_scales_its_completion(pcgen, tmp_path):
    run = tiny_run(
        tmp_path, "pcn", {"name": "completion", "protocol": "completion", "input_points": 64}, "pcn"
    )
    for name, size in (("few", 20), ("many", 3000)):
        write_points(f"in/{name}.npy", np.pad(CLOUD[:size] * 30 + 1e6, ((0, 7), (0, 0))))
    pcgen("predict", run, "in", "--output", "out")
    for name, size in (("few", 20), ("many", 3000)):
        expected = api.load(run).predict(CLOUD[:size])
        np.testing.assert_allclose((read_points(f"out/{name}.ply") - 1e6) / 30, expected, atol=1e-4)


def test_files_have_the_training_datas_up_axis_unless_told_otherwise(pcgen, cloud_run, image_run):
    for name, run in (("clouds", cloud_run), ("pictures", image_run)):
        contents = torch.load(run / "best.ckpt", weights_only=True)
        contents["pcgen"]["up"] = "z"
        torch.save(contents, f"{name}.ckpt")
    y_model, z_model = api.load(cloud_run, "cpu"), api.load("clouds.ckpt", "cpu")
    expected = z_up(y_model.predict(CLOUD))
    np.testing.assert_allclose(z_model.predict(z_up(CLOUD)), expected, atol=1e-4)
    np.testing.assert_allclose(y_model.predict(z_up(CLOUD), up="z"), expected, atol=1e-4)
    io.write_mesh("table.glb", *furniture("table", 0))  # Its standard has y up.
    np.testing.assert_allclose(z_model.predict("table.glb"), y_model.predict("table.glb"), atol=1e-4)
    save("bar.png", pasted(BAR))
    for output in ("bar.glb", "bar.obj"):
        pcgen("predict", "pictures.ckpt", "bar.png", "--output", output)
    np.testing.assert_allclose(read_points("bar.obj"), z_up(read_points("bar.glb")), atol=1e-6)


def test_a_mesh_is_read_as_its_surface(cloud_run, tmp_path):
    mesh, predictor = trimesh.Trimesh(*furniture("table", 0)), api.load(cloud_run)
    mesh.export(tmp_path / "table.obj")
    from_surface = predictor.predict(trimesh.sample.sample_surface(mesh, 2048, seed=0)[0])
    from_file, from_corners = predictor.predict(tmp_path / "table.obj"), predictor.predict(mesh.vertices)
    assert np.abs(from_file - from_surface).mean() < np.abs(from_corners - from_surface).mean() / 3


@pytest.mark.parametrize("form", ["obj", "ply", "glb"])
def test_a_mesh_spans_the_surface_that_the_points_lie_on(pcgen, cloud_run, form):
    write_points("a.npy", CLOUD + 100)
    pcgen("predict", cloud_run, "a.npy", "--mesh", "--points", 8000, "--output", f"a.{form}")
    mesh, points = (
        trimesh.load_mesh(f"a.{form}", process=False),
        api.load(cloud_run).predict("a.npy", points=200),
    )
    assert len(mesh.faces) > len(mesh.vertices) > 7000
    gaps = torch.cdist(torch.tensor(points), torch.tensor(mesh.triangles_center)).amin(1)
    assert gaps.max() < mesh.edges_unique_length.max() < mesh.scale / 5


def test_dense_clouds_are_folded_in_parts_with_the_same_result(cloud_run, monkeypatch):
    predictor = api.load(cloud_run, "cpu")
    expected = predictor.predict(CLOUD, points=5001)
    monkeypatch.setattr(folding, "_MOST_VALUES", 10_000)
    assert expected.shape == (5001, 3)
    np.testing.assert_allclose(predictor.predict(CLOUD, points=5001), expected, atol=1e-5)


def test_samples_differ_and_the_first_is_the_usual_answer(pcgen, cloud_run):
    write_points("a.npy", CLOUD)
    written = sorted(pcgen("predict", cloud_run, "a.npy", "--samples", 3, "--output", "out.npy").split())
    assert written == ["out_0.npy", "out_1.npy", "out_2.npy"]
    assert len(np.unique([np.load(path) for path in written], axis=0)) == 3
    np.testing.assert_array_equal(np.load("out_0.npy"), api.load(cloud_run).predict(CLOUD))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.ply --output a.ply", "is an input"),
        ("a.ply --output .", "is an input"),
        ("a.ply sub/a.ply --output out", "would both be saved"),
        ("a.ply sub/a.ply --output out.ply", "a folder for any number"),
        ("a.ply --output sub", "is not pcgen's own"),
        ("a.ply --output dot.xyz", "is not pcgen's own"),
        ("a.ply --output out.stl", "cannot be saved as .stl"),
        ("a.ply --output out.npy --mesh", "Use one of .obj .ply .glb"),
        ("a.ply --output out.ply --format npy", "Drop --format"),
        ("a.ply --output out --points 250001", "from 1 to 250,000"),
        ("a.ply --output out --points 0", "from 1 to 250,000"),
        ("a.ply --output out --samples 0", "from 1 to 10,000"),
        ("a.ply --output out --mesh --samples 2", "one mesh for each input"),
        ("a.ply --output out --support sub", "makes no use of example shapes"),
        ("a.ply --output out --mask photo.png", "have no mask"),
        ("a.ply --output out --device cuda:99", "no device 'cuda:99'"),
        ("--output out", "Give it an input"),
        ("absent.ply --output out", "absent.ply: No such file"),
        ("photo.png --output out.ply", "photo.png: this model reads clouds"),
        ("dot.xyz --output out.ply", "dot.xyz: all of its points are the same"),
    ],
)
def test_refusals_write_nothing(pcgen, cloud_run, tmp_path, arguments, message):
    for name in ("a.ply", "sub/a.ply"):
        write_points(name, CLOUD)
    save("photo.png", pasted(BAR))
    write(tmp_path / "dot.xyz", "1 1 1\n1 1 1\n")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    assert message in pcgen("predict", cloud_run, *arguments.split(), fails=True)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_augmented_pictures_bypass_the_trunk_cache_and_each_framing_has_its_own(cache, tmp_path):
    counts = []
    for data in ({"colour_jitter": 0.3}, {"stretch": 0.3}, {"framing": "object"}, {"framing": "whole"}):
        layer = {"data": data | {"surface_points": 64}, "trainer": {"max_steps": 1, "limit_val_batches": 1}}
        run = fit(QUICKSTART, TINY, FROZEN_ENCODER, layer, run_dir=tmp_path / str(len(counts)))
        counts.append(len(list(cache.glob("trunks/*"))))
    assert counts == [0, 0, 1, 2]
    assert api.load(run).about["image"]["framing"] == "whole"


@pytest.mark.slow
def test_predict_and_models_import_little_beyond_torch_and_timm(image_run, tmp_path):
    save(tmp_path / "a.png", pasted(BAR))
    heavy = {
        "lightning",
        "torchmetrics",
        "sklearn",
        "scipy",
        "trimesh",
        "h5py",
        "numba",
        "torchdiffeq",
        "matplotlib",
    }
    for command in (["models"], ["predict", image_run, "a.png", "--output", "a.ply"]):
        done = run_process(*command, cwd=tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0 and "torch" in imported
        assert not imported & heavy
