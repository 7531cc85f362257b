import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from pcgen import PcgenError, ops
from pcgen.data.framing import OBJECT_SHARE, Framing, as_model_input
from pcgen.data.geometry import cameras, unit_ball
from pcgen.data.module import ShapeData
from pcgen.data.procedural import furniture
from pcgen.data.records import pack_picture, unpack_view
from pcgen.data.settings import DataSettings
from tests.photos import pasted
from tests.support import TINY

RAMP = np.linspace(150, 230, 420)[None, :, None] + np.linspace(0, 20, 300)[:, None, None] * [1, 0.5, 0]
CLUTTER = np.random.default_rng(0).integers(256, size=(15, 21, 3)).repeat(20, 0).repeat(20, 1)


@pytest.fixture(scope="module")
def view():
    vertices, faces = furniture("chair", 3)
    centre, radius = unit_ball(vertices)
    return ops.Triangles((vertices - centre) / radius, faces).render(cameras()[1:2], 200)[0]


def as_jpeg(picture, quality=80):
    picture.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file).convert("RGBA")


def error(framing, picture, view, mask=None):
    """In grey levels, for each pixel that the object covers."""
    covered = framing.place(view[None, ..., 1], view[..., 1]).sum() / 255
    return np.abs(framing.photo(picture, mask).astype(float) - framing(view)).mean(0).sum() / covered


@pytest.mark.parametrize("background", ["white", "black"])
def test_the_object_is_centred_and_spans_its_share(background):
    view = np.zeros((40, 90, 2), np.uint8)
    view[3:17, 50:78] = 100, 255
    framed = Framing(32, background)(view)[0].astype(int)
    ground = 255 * (background == "white")
    coverage = (framed - ground) / (100 - ground)
    assert coverage.sum(1).max() == pytest.approx(32 * OBJECT_SHARE, abs=0.05)
    assert coverage.sum(0).max() == pytest.approx(16 * OBJECT_SHARE, abs=0.05)
    np.testing.assert_allclose(framed, framed[::-1, ::-1], atol=1)


@pytest.mark.parametrize("background", ["white", "black"])
@pytest.mark.parametrize("ground", [None, 255, 0, (30, 160, 60), RAMP], ids=lambda each: str(np.shape(each)))
def test_a_photo_on_any_plain_ground_looks_like_the_training_view(view, background, ground):
    framing = Framing(64, background)
    assert error(framing, pasted(view, ground, (420, 300), (190, 20)), view) < 12
    assert error(replace(framing, framing="whole"), pasted(view, ground, (420, 300), (190, 20)), view) > 60


@pytest.mark.parametrize("ground", [255, 0, (30, 160, 60)])
def test_jpeg_sensor_noise_and_specks_do_not_move_the_frame(view, ground):
    pixels = np.array(pasted(view, ground, (420, 300), (20, 70)).convert("RGB"), float)
    assert error(Framing(64), as_jpeg(Image.fromarray(pixels.astype(np.uint8))), view) < 16
    pixels[20:23, 400:403] = 128
    noisy = (pixels + np.random.default_rng(0).normal(0, 3, pixels.shape)).clip(0, 255).astype(np.uint8)
    assert error(Framing(64), Image.fromarray(noisy).convert("RGBA"), view) < 16


@pytest.mark.parametrize(("ground", "shade", "background"), [(255, 243, "black"), (0, 12, "white")])
def test_an_object_nearly_of_the_grounds_own_shade_is_found(view, ground, shade, background):
    faint = view.copy()
    faint[..., 0] = (view[..., 1] * (shade / 255)).round()
    faint[:80] = view[:80]  # The rest must not be taken for the noise of this part's strong edges.
    assert error(Framing(64, background), pasted(faint, ground, (420, 300), (20, 70)), faint) < 25


def test_a_soft_edge_keeps_no_halo_of_the_old_ground():
    y, x = np.mgrid[-50:50, -50:50] + 0.5
    coverage = (255 * (30.5 - np.hypot(x, y)).clip(0, 1)).round()
    disc = np.dstack([0 * coverage, coverage]).astype(np.uint8)  # Black, so any light is the old ground's.
    photo, mask = pasted(disc, 255, (100, 100)), Image.fromarray(disc[..., 1]).convert("RGBA")
    for given in ([photo], [photo.resize((250, 250), Image.Resampling.BILINEAR)], [photo, mask]):
        light = Framing(64, "black").photo(*given)[0].sum() / (np.pi * 64 * OBJECT_SHARE)
        assert light < 5  # For each pixel of the outline. A hard cut would leave over 100.


def test_a_small_object_in_a_large_picture_keeps_its_detail(view):
    assert error(Framing(128), pasted(view, 255, (3000, 1000), (2500, 700)), view) < 12


@pytest.mark.parametrize("paint", [lambda x: x, lambda x: 255 - x, lambda x: np.uint8(x > 127)])
def test_a_busy_ground_needs_a_mask(view, paint):
    photo = pasted(view, CLUTTER, (420, 300), (100, 50))
    with pytest.raises(PcgenError, match=r"not plain.*--mask"):
        Framing(64).photo(photo)
    marks = np.asarray(pasted(view, None, (420, 300), (100, 50)))[..., 3]
    assert error(Framing(64), photo, view, Image.fromarray(paint(marks)).convert("RGBA")) < 14
    with pytest.raises(PcgenError, match="its mask is 300 x 420"):
        Framing(64).photo(photo, Image.fromarray(marks.T).convert("RGBA"))


@pytest.mark.parametrize("colour", [(9, 99, 9, 0), (9, 99, 9, 255)])
@pytest.mark.parametrize("size", [(50, 10), (5000, 1)])
def test_a_blank_picture_is_refused_unless_it_is_taken_whole(colour, size):
    with pytest.raises(PcgenError, match="no object stands out"):
        Framing(16).photo(Image.new("RGBA", size, colour))
    assert (Framing(16, framing="whole").photo(Image.new("RGBA", size, colour))[:, 0] == 255).all()


@pytest.mark.parametrize("framing", ["object", "whole"])
@pytest.mark.parametrize("ground", [None, 0, CLUTTER], ids=["clear", "black", "busy"])
def test_a_data_sets_picture_is_served_exactly_as_it_is_predicted_from(view, framing, ground):
    photo, frame = pasted(view, ground, (420, 300), (100, 50)), Framing(48, framing=framing, busy=True)
    np.testing.assert_array_equal(frame(unpack_view(pack_picture(photo, 48), framing)), frame.photo(photo))


def test_whole_framing_leaves_a_view_as_it_is(view):
    np.testing.assert_array_equal(Framing(200, "black", "whole")(view)[0], view[..., 0])
    assert error(Framing(200, "black", "whole"), pasted(view), view) < 0.5


def test_grey_is_pillows_grey():
    expected = np.asarray(Image.fromarray(CLUTTER.astype(np.uint8)).convert("L"))
    grey = as_model_input(torch.tensor(CLUTTER).permute(2, 0, 1)[None], grey=True)
    np.testing.assert_allclose(255 * grey[0], np.stack([expected] * 3), atol=0.51)


def shapes(**settings):
    return ShapeData(DataSettings(**TINY["data"], **settings), 64, images=True)


def test_augmentation_follows_the_epoch_and_spares_evaluation():
    plain, tinted, cluttered = shapes(), shapes(colour_jitter=0.5), shapes(random_background=1)
    before = plain.training_set()[0, 0]["image"]
    ground = (before[0] == 255).nonzero()
    after = tinted.training_set()[0, 0]["image"]
    assert (after[:, *ground] >= 254).all() and np.ptp(after, axis=0).max() > 3
    after = cluttered.training_set()[0, 0]["image"]
    assert after[:, *ground].mean() < 250 and (after == before).all(0).any()
    np.testing.assert_array_equal(cluttered.training_set()[0, 0]["image"], after)
    assert (cluttered.training_set()[12, 0]["image"][:, 0, 0] != after[:, 0, 0]).any()
    np.testing.assert_array_equal(*(each.evaluation_set("val")[0]["image"] for each in (plain, cluttered)))
    assert [each.training_set().learnt_framing().grey for each in (plain, tinted)] == [True, False]
