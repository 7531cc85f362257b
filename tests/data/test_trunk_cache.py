import pytest
import torch

from pcgen.data.prepare import prepare
from pcgen.data.trunk_cache import TrunkCache
from pcgen.nn import create_encoder
from pcgen.nn.image_encoder import ImageEncoder
from pcgen.runs.fit import fit
from tests.support import FROZEN_ENCODER, QUICKSTART, TINY, read_csv

IMAGES = torch.rand(6, 3, 32, 32, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def computed(monkeypatch):
    """The size of each batch that goes through a trunk."""
    sizes, run_trunk = [], ImageEncoder.run_trunk
    monkeypatch.setattr(
        ImageEncoder, "run_trunk", lambda self, x, **how: sizes.append(len(x)) or run_trunk(self, x, **how)
    )
    return sizes


def encoder(seed=0):
    torch.manual_seed(seed)
    return create_encoder(FROZEN_ENCODER["model"]["encoder"])


def misses(trunks, computed, views=range(6)):
    views = list(views)
    first_use = trunks.shape is None  # It then runs one image to learn the output's shape.
    computed.clear()
    outputs = trunks.outputs(views, IMAGES[views])
    count = sum(computed) - first_use
    torch.testing.assert_close(outputs, trunks.encoder.run_trunk(IMAGES[views]), rtol=1e-3, atol=1e-4)
    return count


def test_each_view_runs_once_across_steps_and_runs(cache, computed):
    first = TrunkCache(encoder(), "store", 6, 1e9)
    assert [misses(first, computed, views) for views in ([4, 1], [1, 5, 4], [5])] == [2, 1, 0]
    assert misses(TrunkCache(encoder(), "store", 6, 1e9), computed, [4]) == 1  # Not yet safely on disk
    first.close()
    assert misses(TrunkCache(encoder(), "store", 6, 1e9), computed) == 3
    assert misses(TrunkCache(encoder(), "other store", 6, 1e9), computed) == 6
    assert misses(TrunkCache(encoder(seed=1), "store", 6, 1e9), computed) == 6


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_mambaout"])
def test_any_layout_of_features_comes_back_as_the_trunk_gives_it(name, cache):
    frozen = create_encoder({"name": name, "pretrained": False, "frozen": "all"})
    images = torch.rand(2, 3, 64, 96)
    first = TrunkCache(frozen, "store", 2, 1e9)
    first.outputs([0, 1], images)
    first.close()
    outputs = TrunkCache(frozen, "store", 2, 1e9).outputs([0, 1], torch.zeros_like(images))
    torch.testing.assert_close(outputs, frozen.run_trunk(images), rtol=1e-3, atol=1e-4)
    assert outputs.movedim(frozen.channel_axis(outputs), -1).is_contiguous()


def test_the_budget_holds_over_all_caches(cache, computed):
    budget = 4.5 * 2 * encoder().run_trunk(IMAGES[:1]).numel()
    for store in "abc":
        trunks = TrunkCache(encoder(), store, 6, budget)
        assert [misses(trunks, computed), misses(trunks, computed)] == [6, 2]
        trunks.close()
        assert 0 < sum(path.stat().st_size for path in (cache / "trunks").iterdir()) <= budget


def test_outputs_beyond_float16_are_used_exactly(cache):
    loud = encoder()
    loud.std /= 1e9
    torch.testing.assert_close(
        TrunkCache(loud, "store", 6, 1e9).outputs([0, 1], IMAGES[:2]), loud.run_trunk(IMAGES[:2])
    )


def test_training_is_the_same_cached_and_uncached(cache, computed, tmp_path):
    def train(name, **data):
        computed.clear()
        run = fit(
            QUICKSTART,
            TINY,
            FROZEN_ENCODER,
            {"data": data, "optimizer": {"lr": 1e-4}},
            run_dir=tmp_path / name,
        )
        rows = read_csv(run / "metrics.csv")
        # The pictures of each validation run the trunk themselves, in one batch.
        return [float(row[key]) for row in rows for key in ("train/loss", "val/chamfer_l2")], len(
            computed
        ) - len(rows)

    (uncached, every_step), (cold, _), (warm, probe) = train("off", cache_gb=0), train("cold"), train("warm")
    assert cold == warm
    assert cold == pytest.approx(uncached, rel=5e-3)
    assert probe == 1 < every_step
    assert train("black", background="black")[1] > 1


def test_the_budget_goes_to_the_shapes_in_use(cache, tmp_path, caplog):
    store = prepare("procedural:8", tmp_path / "store.h5", image_size=48)
    one_class = 8 * 12 * 2 * encoder().run_trunk(torch.rand(1, 3, 48, 48)).numel()
    data = {"root": store.path, "categories": "table", "cache_gb": one_class / 1e9}
    fit(QUICKSTART, TINY, FROZEN_ENCODER, {"data": data}, run_dir=tmp_path / "run")
    assert "data.cache_gb" not in caplog.text
    assert next((cache / "trunks").iterdir()).stat().st_size > one_class / 2
