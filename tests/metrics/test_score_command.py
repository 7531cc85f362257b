import json

import numpy as np
import pytest
import trimesh

from pcgen.io import write_points
from tests.support import rows, write

# Far enough apart that a small shift leaves each point nearest to its own copy.
GRID = np.stack(np.meshgrid(*[np.arange(-6.0, 7)] * 3), -1).reshape(-1, 3)
SHIFT = np.array([0.25, 0, 0])


@pytest.fixture
def score(pcgen):
    return lambda *arguments: json.loads(pcgen("score", *arguments, "--json"))


def test_two_files_are_scored_whole_in_their_own_units_even_far_from_the_origin(score, pcgen, tmp_path):
    write(tmp_path / "a.xyz", rows("", GRID + SHIFT + 5_000_000.123))
    write_points(tmp_path / "b.ply", GRID + 5_000_000.123)
    card = score("a.xyz", "b.ply", "--metrics", "chamfer_l1,emd")
    assert card["protocol"] == "as_given"
    assert (card["chamfer_l2"], card["chamfer_l1"], card["emd"]) == pytest.approx((0.125, 0.25, 0.25))
    assert "Protocol as_given" in pcgen("score", "a.xyz", "b.ply")


def test_a_protocol_fixes_points_frame_and_scale(score, pcgen, tmp_path):
    np.save(tmp_path / "a.npy", GRID + SHIFT)
    np.save(tmp_path / "b.npy", GRID)
    card = score("a.npy", "b.npy", "--protocol", "dissertation")
    assert (card["protocol"], card["conventions"]["points"]) == ("dissertation", 2048)
    assert card["chamfer_l2"] == pytest.approx(0.125 / 108)  # The grid's radius is the root of 108.
    assert "1.157" in pcgen("score", "a.npy", "b.npy", "--protocol", "dissertation")
    card = score("a.npy", "b.npy", "--protocol", "pcn")
    assert (card["protocol"], card["chamfer_l1"]) == ("pcn@2197", pytest.approx(0.25))


def test_a_mesh_is_scored_by_its_surface_not_its_corners(score, tmp_path):
    box = trimesh.creation.box()
    box.export(tmp_path / "box.obj")
    np.save(tmp_path / "cloud.npy", trimesh.sample.sample_surface(box, 3000, seed=0)[0])
    # Two independent samples of density d are 1 / (pi d) apart in mean square, each way.
    assert score("cloud.npy", "box.obj")["chamfer_l2"] == pytest.approx(2 * 6 / (np.pi * 3000), rel=0.1)


def test_folders_pair_by_name_and_say_what_is_left(score, pcgen, tmp_path):
    for name, shift in {"chair/a": 1, "chair/b": 0, "lamp/a": 0.5}.items():
        write(tmp_path / f"out/{name}.xyz", rows("", GRID + shift * SHIFT))
        write_points(tmp_path / f"truth/{name}.PLY", GRID)
    write_points(tmp_path / "out/extra.ply", GRID)
    write_points(tmp_path / "truth/lamp/missed.ply", GRID)
    write(tmp_path / "out/chair/._a.xyz", "a resource fork")
    card = score("out", "truth")
    assert {name: each["hausdorff"] for name, each in card["pairs"].items()} == {
        "chair/a": 0.25,
        "chair/b": 0,
        "lamp/a": 0.125,
    }
    assert {name: each["shapes"] for name, each in card["categories"].items()} == {"chair": 2, "lamp": 1}
    assert card["unpaired"] == ["out/extra.ply", "truth/lamp/missed.ply"]
    assert "missed.ply" in pcgen("score", "out", "truth")


def test_what_cannot_be_scored_is_refused_by_name(pcgen, tmp_path):
    write_points(tmp_path / "a/x.ply", GRID)
    write_points(tmp_path / "b/y.ply", GRID[:9])
    write_points(tmp_path / "nan.ply", np.r_[GRID, [[np.nan] * 3]])
    assert "nan.ply: 1 of its 2,198 points" in pcgen("score", "nan.ply", "a/x.ply", fails=True)
    assert "gone.ply: No such file" in pcgen("score", "gone.ply", "a/x.ply", fails=True)
    assert "a/x.ply against b/y.ply" in pcgen("score", "a/x.ply", "b/y.ply", "--metrics", "emd", fails=True)
    assert "has a partner" in pcgen("score", "a", "b", fails=True)
    assert "only one is a folder" in pcgen("score", "a", "nan.ply", fails=True)
    write_points(tmp_path / "b/y.xyz", GRID)
    assert "ambiguous" in pcgen("score", "a", "b", fails=True)


def test_output_in_the_unit_ball_is_noticed_and_can_be_scored(score, tmp_path):
    np.save(tmp_path / "ball.npy", (GRID + SHIFT) / np.sqrt(108))
    np.save(tmp_path / "truth.npy", GRID + 100)
    assert "--normalised" in score("ball.npy", "truth.npy")["notes"][0]
    own, ball = (
        score("ball.npy", "truth.npy", "--normalised", "--protocol", name) for name in ("mvp", "dissertation")
    )
    assert (own["chamfer_l2"], ball["chamfer_l2"], ball["notes"]) == (
        pytest.approx(0.125),
        pytest.approx(0.125 / 108),
        [],
    )


def test_the_file_that_lowers_the_count_is_named_and_an_outlier_refused(score, pcgen, tmp_path):
    for name in ("out/a", "out/b", "truth/a", "truth/b"):
        write_points(tmp_path / f"{name}.ply", GRID[:2000] if name == "out/b" else GRID)
    card = score("out", "truth", "--protocol", "mvp")
    assert (card["protocol"], card["notes"]) == (
        "mvp@2000",
        ["out/b.ply has 2,000 of the 2,048 points that mvp asks."],
    )
    write_points(tmp_path / "out/b.ply", GRID[:5])
    assert "out/b.ply has 5 points" in pcgen("score", "out", "truth", "--protocol", "mvp", fails=True)
