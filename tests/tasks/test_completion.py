import itertools
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

from pcgen import Inputs, Model, Output, io
from pcgen.data.scan_frame import frame_scan
from pcgen.data.settings import DataSettings
from pcgen.errors import PcgenError
from pcgen.runs.checkpoint import load_checkpoint
from pcgen.runs.fit import fit
from pcgen.tasks import Completion
from tests.support import modelnet_tree, read_csv, run_process, small_arguments

CAR, POINTS = "02958343", 200


def distances(a, b):
    return np.linalg.norm(a[:, None].astype(float) - b, axis=2)


def chamfer(a, b):
    squared = distances(a, b) ** 2
    return squared.min(0).mean() + squared.min(1).mean()


def car(number):
    """Off centre, so that a stored frame differs from every other."""
    return np.random.default_rng(number).uniform([-0.2, 0, -0.1], [0.5, 0.2, 0.2], (POINTS, 3)).astype("f4")


def rear(number):
    return car(number)[car(number)[:, 0] < 0.1]


def padded(points):
    return np.pad(points, ((0, POINTS - len(points)), (0, 0)))


def pcn_tree(root):
    for number, split in enumerate(["train"] * 4 + ["val", "test", "test"]):
        io.write_points(root / split / "complete" / CAR / f"m{number}.pcd", car(number))
        io.write_points(root / split / "partial" / CAR / f"m{number}" / "00.pcd", padded(rear(number)))
    return root


def completion3d_tree(root):
    for number, split in enumerate(["train"] * 4 + ["val"]):
        io.write_points(root / split / "gt" / CAR / f"m{number}.h5", car(number))
        io.write_points(root / split / "partial" / CAR / f"m{number}.h5", padded(rear(number)))
    for number in (7, 8, 9):
        io.write_points(root / "test/partial/all" / f"{number:04}.h5", padded(rear(number)))
    return root


def kitti_tree(root):
    """Boxes that are 4 long and point along x, far from the sensor, with z up."""
    box = np.array([[x, y, z] for z in (-1, 1) for x, y in [(-2, -1), (-2, 1), (2, 1), (2, -1)]], float)
    for number in (7, 8, 9):
        io.write_points(root / "cars" / f"frame_0_car_{number}.pcd", rear(number)[:, [0, 2, 1]] * 4 + 20)
        (root / "bboxes").mkdir(exist_ok=True)
        np.savetxt(root / "bboxes" / f"frame_0_car_{number}.txt", box + 20)
    return root


def train(folder, root, **task):
    config = {
        "task": {"name": "completion", "input_points": 128, **task},
        "model": {"name": "pcn", "encoder": {"name": "pcn", "width": 16}, **small_arguments("pcn")},
        "data": {"root": str(root), "batch_size": 2, "surface_points": 256},
        "trainer": {"max_epochs": 1, "accelerator": "cpu", "enable_progress_bar": False},
    }
    return fit(config, run_dir=folder / "run")


@pytest.fixture(scope="module")
def meshes(tmp_path_factory):
    return modelnet_tree(tmp_path_factory.mktemp("meshes") / "ModelNet10", train=5, test=1)


@pytest.fixture(scope="module")
def cars(tmp_path_factory):
    return pcn_tree(tmp_path_factory.mktemp("cars"))


@pytest.fixture(scope="module")
def scan_run(tmp_path_factory, meshes):
    return train(tmp_path_factory.mktemp("scan"), meshes)


@pytest.fixture(scope="module")
def stored_run(tmp_path_factory, cars):
    return train(tmp_path_factory.mktemp("stored"), cars, protocol="pcn")


@pytest.fixture
def card(pcgen):
    return lambda *arguments: json.loads(pcgen("test", *arguments, "--json", "--trainer.accelerator", "cpu"))


@torch.no_grad()
def complete(run, scan, count=None):
    checkpoint = load_checkpoint(run)
    framed = frame_scan(scan, checkpoint.about)
    inputs = Inputs(
        points=torch.from_numpy(framed.points)[None], num_points=count or checkpoint.about["points"]
    )
    return framed.restore(checkpoint.model(inputs).points[0].numpy())


class Echo(Model):
    reads = ("points",)

    def forward(self, inputs):
        return Output(inputs.points, stages=(inputs.points[:, :5],))


def data_of(root, data=(), **options):
    task = Completion(Echo(), **options)
    return task.create_data(DataSettings(str(root), **{"surface_points": 256, **dict(data)}))


def test_moving_and_scaling_a_scan_moves_and_scales_its_completion_alike(scan_run):
    scan, shift = car(0).astype(float), np.array([4e5, -5e6, 70])
    completion = complete(scan_run, scan)
    moved = complete(scan_run, np.concatenate([scan * 30 + shift, np.zeros((50, 3))]))
    np.testing.assert_allclose((moved - shift) / 30, completion, atol=1e-5)
    assert np.abs(complete(scan_run, car(1).astype(float)) - completion).max() > 1e-3


def test_scores_are_those_of_a_users_scan_in_the_truths_frame(scan_run, meshes, card):
    scores, data = card(scan_run), data_of(meshes, input_points=128)
    store, shapes = data.store, data.evaluation_set("test")
    rows = {(row["name"], int(row["case"])): row for row in read_csv(Path(scores["folder"], "shapes.csv"))}
    assert scores["shapes"] == scores["typical"]["shapes"] == len(rows) == 16
    for index in (0, 7, 12):
        item, row = shapes[index], shapes.rows[index]
        scan = store.to_source(
            row, item["partial"] * item["scale"] + item["centre"]
        )  # z up, 40 times as large
        expected = (
            chamfer(complete(scan_run, scan), store.to_source(row, item["truth"])) / store.radii[row] ** 2
        )
        assert float(rows[store.names[row], shapes.cases[index]]["chamfer_l2"]) == pytest.approx(
            expected, 1e-3
        )


@pytest.mark.parametrize("partials", ["scans", "crops"])
def test_training_frames_a_scan_as_prediction_does_and_tanh_reaches_the_truth(meshes, partials):
    shapes = data_of(meshes, partials=partials, input_points=128).training_set()
    about = {"scan_frame": vars(shapes.frame), "up": "y"}
    items = [shapes[epoch, index] for epoch in range(4) for index in range(len(shapes))]
    for item in items:
        np.testing.assert_allclose(
            frame_scan(item["partial"] * 9 + 3, about).points, item["partial"], atol=1e-5
        )
    assert np.mean([np.abs(item["truth"]).max(1) < 1 for item in items]) > 0.99
    assert np.array_equal(shapes[0, 0]["partial"], items[0]["partial"])
    assert not np.array_equal(shapes[1, 0]["partial"], items[0]["partial"])


@pytest.mark.parametrize("frame", ["scan", "stored"])
def test_a_scan_stays_on_its_truth_through_mirrors_turns_and_stretches(cars, frame):
    changes = {"rotation": 180, "stretch": 0.5}
    shapes = data_of(cars, changes, protocol="pcn", frame=frame, mirror=True).training_set()
    for epoch in range(5):
        item = shapes[epoch, 0]
        assert distances(item["partial"], item["truth"]).min(1).max() < 1e-5


def test_a_benchmark_keeps_its_stored_frame_without_padding_and_mirrors_only_x_and_z(cars):
    shapes = data_of(cars, protocol="pcn", mirror=True).training_set()
    signs = set()
    for epoch in range(20):
        scan = shapes[epoch, 0]["partial"]
        signs.add(sign := tuple(np.sign(shapes[epoch, 0]["truth"].mean(0))))
        assert chamfer(scan * sign, rear(0)) < 1e-12
    assert signs == {(x, 1, z) for x in (-1, 1) for z in (-1, 1)}


def test_other_data_under_a_benchmarks_protocol_gets_the_scans_frame(meshes, cars):
    assert data_of(meshes, protocol="pcn").frame.kind == data_of(cars).frame.kind == "scan"
    with pytest.raises(PcgenError, match=r"--task\.frame scan"):
        data_of(meshes, protocol="pcn", frame="stored")


def test_crops_remove_the_points_nearest_to_each_corner_at_each_difficulty(cars):
    data = data_of(cars, partials="crops", frame="stored")
    shapes, row = data.evaluation_set("test"), data.rows("test")[0]
    whole = data.store.points(row)
    found = {
        np.unique(shapes[index]["partial"], axis=0).tobytes()
        for index in range(len(shapes))
        if shapes.rows[index] == row
    }
    assert found == {
        np.unique(whole[np.linalg.norm(whole - corner, axis=1).argsort()[removed:]], axis=0).tobytes()
        for corner in itertools.product((-1, 1), repeat=3)
        for removed in (50, 100, 150)
    }
    assert len(data.evaluation_set("val")) == 1


@pytest.mark.parametrize(("difficulty", "fewest", "most"), [("all", 50, 150), ("hard", 50, 50)])
def test_training_crops_keep_to_the_difficulty(cars, difficulty, fewest, most):
    shapes = data_of(cars, partials="crops", difficulty=difficulty).training_set()
    kept = [len(np.unique(shapes[epoch, 0]["partial"], axis=0)) for epoch in range(30)]
    assert fewest <= min(kept) <= fewest + 20 and most - 20 <= max(kept) <= most


def test_shapenet55_thins_its_crops_evenly(cars):
    even, random = (
        data_of(cars, partials="crops", frame="stored", input_points=20, protocol=name).evaluation_set(
            "test"
        )[0]
        for name in ("shapenet55", "completion")
    )
    even, random = (
        np.sort(distances(each["partial"], each["partial"]))[:, 1].min() for each in (even, random)
    )
    assert even > 1.5 * random


def test_noise_is_a_share_of_the_shapes_radius_and_spares_the_truth(cars):
    clean, noisy = (data_of(cars, frame="stored", noise=each).evaluation_set("test")[0] for each in (0, 0.02))
    assert (noisy["partial"] - clean["partial"]).std() == pytest.approx(0.02, rel=0.2)
    assert np.array_equal(noisy["truth"], clean["truth"])


def test_any_models_coarse_stages_are_trained(cars):
    task = Completion(Echo(), input_points=50)
    item = task.create_data(DataSettings(str(cars))).training_set()[0, 0]
    losses = task.training_losses(torch.utils.data.default_collate([item]))
    assert losses["stage1"].item() == pytest.approx(chamfer(item["partial"][:5], item["truth"]), rel=1e-4)


def test_a_benchmark_is_scored_as_stored_and_its_model_keeps_that_frame(stored_run, meshes, pcgen, card):
    expected = np.mean([chamfer(complete(stored_run, rear(number)), car(number)) for number in (5, 6)])
    assert card(stored_run)["chamfer_l2"] == pytest.approx(expected, rel=1e-4)
    assert "complete shape's frame" in card(stored_run, "--protocol", "completion")["notes"][-1]
    assert "cannot change" in pcgen("test", stored_run, "--task.frame", "scan", fails=True)
    assert "own data set's frame" in pcgen("test", stored_run, "--data.root", meshes, fails=True)
    with pytest.raises(PcgenError, match="data set's frame"):
        complete(stored_run, rear(5) * 100)


def test_a_test_may_choose_its_crops(scan_run, card):
    scores = card(scan_run, "--task.partials", "crops", "--task.difficulty", "hard")
    assert (scores["shapes"], scores["task"]["difficulty"]) == (16, "hard")
    assert "crops (difficulty hard) of 2 shapes" in scores["notes"][-1]


def test_completion3d_gets_a_submission_and_no_score(tmp_path, pcgen, card):
    run = train(tmp_path, completion3d_tree(tmp_path / "shapenet"), protocol="completion3d")
    scores = card(run)
    assert (scores["protocol"], scores["chamfer_l2"]) == ("completion3d@no_truth", None)
    assert list(scores["over_shapes"]) == ["fidelity"]
    files = sorted(Path(scores["folder"], "predictions/all").iterdir())
    assert [file.name for file in files] == ["0007.h5", "0008.h5", "0009.h5"]
    with h5py.File(files[1]) as file:
        np.testing.assert_allclose(file["data"][:], complete(run, rear(8)), atol=1e-5)
    table = pcgen("test", run)
    assert "no truth" in table and "chamfer" not in table


def test_kitti_gets_fidelity_and_mmd_against_all_of_pcns_cars(stored_run, cars, tmp_path, card):
    kitti = ["--data.root", kitti_tree(tmp_path / "KITTI")]
    alone = card(stored_run, *kitti)
    scores = card(stored_run, *kitti, "--protocol", "kitti", "--task.references", cars)
    assert "mmd" not in alone and "--task.references" in alone["notes"][-1]
    fidelity, mmd = [], []
    for number in (7, 8, 9):
        output = io.read_points(Path(scores["folder"], "predictions", f"frame_0_car_{number}.pcd"))
        np.testing.assert_allclose(output, complete(stored_run, rear(number)), atol=1e-5)
        fidelity.append((distances(rear(number), output).min(1) ** 2).mean())
        mmd.append(min(chamfer(output, car(other)) for other in range(7)))
    assert (scores["protocol"], scores["chamfer_l2"]) == ("kitti", None)
    assert [scores["fidelity"], scores["mmd"]] == pytest.approx([np.mean(fidelity), np.mean(mmd)], rel=1e-3)
    assert alone["fidelity"] == pytest.approx(scores["fidelity"], rel=1e-4)


@pytest.mark.slow
def test_two_ranks_write_every_prediction(stored_run, tmp_path, card):
    kitti = [stored_run, "--data.root", kitti_tree(tmp_path / "KITTI"), "--data.batch_size", 1]
    ranks = ["--trainer.accelerator", "cpu", "--trainer.devices", 2, "--trainer.strategy", "ddp"]
    result = run_process("test", *kitti, *ranks, "--json")
    assert result.returncode == 0, result.stderr
    one, two = card(*kitti), json.loads(result.stdout)
    assert (two["shapes"], two["fidelity"]) == (3, pytest.approx(one["fidelity"]))
    for file in Path(one["folder"], "predictions").iterdir():
        twin = Path(two["folder"], "predictions", file.name)
        np.testing.assert_allclose(io.read_points(twin), io.read_points(file), atol=1e-6)


@pytest.mark.parametrize(
    "option", [{"noise": -1}, {"noise": float("nan")}, {"input_points": 0}, {"difficulty": "hard"}]
)
def test_bad_options_are_named(option):
    with pytest.raises(PcgenError, match=f"task.{next(iter(option))}"):
        Completion(Echo(), **option)
