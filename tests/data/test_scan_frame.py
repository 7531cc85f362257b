import subprocess
import sys

import numpy as np
import pytest

from pcgen.data.scan_frame import frame_scan
from pcgen.errors import PcgenError


def about(kind="scan", radius=0.25, up="y"):
    return {"scan_frame": {"kind": kind, "points": 64, "radius": radius}, "up": up}


def scan(count):
    return np.random.default_rng(0).uniform([0, -0.2, -0.1], [0.3, 0.2, 0.2], (count, 3))


@pytest.mark.parametrize("count", [3, 64, 1000])
@pytest.mark.parametrize("up", ["y", "z"])
def test_position_units_and_padding_change_nothing_and_the_way_back_is_exact(count, up):
    moved = scan(count) * 1e-2 + [5e6, 4e5, -30]
    padded = np.insert(moved, [0, 2, 2, count], 0, axis=0)
    plain, framed = frame_scan(scan(count), about(up=up)), frame_scan(padded, about(up=up))
    assert (framed.points.shape, framed.points.dtype) == ((64, 3), np.float32)
    assert len(np.unique(framed.points, axis=0)) == min(count, 64)
    np.testing.assert_allclose(framed.points, plain.points, atol=1e-6)
    assert np.linalg.norm(framed.points, axis=1).max() == pytest.approx(0.25)
    back = framed.restore(framed.points)
    assert back.dtype == np.float64
    assert np.linalg.norm(back[:, None] - moved, axis=2).min(1).max() < 1e-8


def test_the_model_sees_y_up_and_density_does_not_move_the_frame():
    pole = np.array([[1, 1, 0], [1, 1, 1], [1, 1, 1], [1, 1, 8]], np.float32)
    framed = frame_scan(pole, about(up="z"))
    np.testing.assert_allclose(framed.points[[0, 3]], [[0, -0.25, 0], [0, 0.25, 0]], atol=1e-7)
    assert framed.restore(framed.points).dtype == np.float32


def test_a_stored_frame_is_kept_with_a_warning(caplog):
    np.testing.assert_array_equal(frame_scan(scan(64), about("stored", 0.5)).points, scan(64).astype("f4"))
    assert "data set's frame" in caplog.text


@pytest.mark.parametrize(
    ("cloud", "message"),
    [
        (scan(99) * 1000, "reaches"),
        (scan(99) + 1, "reaches"),
        (scan(99) / 100, "radius is only"),
        (scan(99) - scan(99).mean(0), "centred on its own"),
    ],
)
def test_a_stored_frame_refuses_scans_in_another(cloud, message):
    with pytest.raises(PcgenError, match=f"{message}.*--task.frame scan"):
        frame_scan(cloud, about("stored", 0.5))


@pytest.mark.parametrize(
    ("cloud", "message"),
    [
        (np.zeros((9, 3)), "no shape"),
        (np.array([[1, 2, 3], [1, 2, 3], [0, 0, 0]]), "no shape"),
        (np.full((9, 3), np.nan), "NaN"),
        (np.ones((9, 2)), r"\(N, 3\)"),
    ],
)
def test_what_is_no_scan_is_refused(cloud, message):
    with pytest.raises(PcgenError, match=message):
        frame_scan(cloud, about())


def test_prediction_need_not_wait_for_lightning():
    code = "import sys, pcgen.data.scan_frame; sys.exit('lightning' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
