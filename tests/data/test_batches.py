import numpy as np
import pytest
import torch
from lightning import Trainer
from scipy.spatial.distance import pdist
from torch.utils.data import DataLoader

from pcgen import ops
from pcgen.data.loading import EpochSampler
from pcgen.data.module import ShapeData
from pcgen.data.settings import DataSettings
from pcgen.data.typical import typical_shapes


def shape_data(categories="chair,lamp", **settings):
    settings = DataSettings("procedural:20", categories, image_size=32, surface_points=1024, **settings)
    return ShapeData(settings, points=128, images=True)


def training_set(seed=0, **settings):
    data = shape_data(**settings)
    data.seed = seed
    return data.training_set()


def as_set(points):
    return set(map(tuple, points.tolist()))


def test_training_draws_fresh_points_each_epoch_and_every_view_in_twelve():
    shapes = training_set()
    items = [shapes[epoch, 3] for epoch in range(12)]
    assert sorted(item["view"] for item in items) == list(range(12))
    assert len(as_set(items[0]["truth"]) & as_set(items[1]["truth"])) < 40
    np.testing.assert_array_equal(training_set()[1, 3]["truth"], items[1]["truth"])
    assert as_set(training_set(seed=1)[1, 3]["truth"]) != as_set(items[1]["truth"])


def test_evaluation_goes_round_the_views_and_ignores_the_other_categories():
    both, lamps = shape_data().evaluation_set("train"), shape_data("lamp").evaluation_set("train")
    assert sorted(lamps.views[:12]) == list(range(12))
    for key in ("truth", "image"):
        np.testing.assert_array_equal(both[len(both) - 1][key], lamps[len(lamps) - 1][key])


def test_the_two_samples_share_no_point_and_farthest_truth_is_spread_out():
    items = {truth: shape_data(truth=truth).evaluation_set("test")[0] for truth in ("uniform", "farthest")}
    for item in items.values():
        assert len(as_set(item["truth"]) | as_set(item["second_sample"])) == 256
    assert pdist(items["farthest"]["truth"]).min() > 3 * pdist(items["uniform"]["truth"]).min()


def test_augmentation_stays_within_its_settings():
    plain = training_set()[0, 0]["truth"]
    assert 0.015 < np.abs(training_set(jitter=0.02)[0, 0]["truth"] - plain).max() < 0.02001
    turned = training_set(rotation=10)[0, 0]["truth"]
    np.testing.assert_allclose(turned[:, 1], plain[:, 1])
    turn = (turned[:, 0] + 1j * turned[:, 2]) / (plain[:, 0] + 1j * plain[:, 2])
    np.testing.assert_allclose(turn, turn[0], atol=1e-4)
    assert 0 < abs(np.angle(turn[0], deg=True)) <= 10


@pytest.mark.parametrize("start", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_workers_give_the_same_batches_and_follow_the_epoch(start):
    shapes = training_set(truth="farthest")
    sampler = EpochSampler(len(shapes), seed=0, rank=0, ranks=1)
    workers = DataLoader(
        shapes, 8, sampler=sampler, num_workers=1, persistent_workers=True, multiprocessing_context=start
    )
    for epoch in range(2):
        sampler.set_epoch(epoch)
        torch.testing.assert_close(list(DataLoader(shapes, 8, sampler=sampler)), list(workers))


def test_ranks_get_equal_shares_that_cover_an_epoch():
    shares = [[index for _, index in EpochSampler(7, 0, rank, 3)] for rank in range(3)]
    assert [len(share) for share in shares] == [3, 3, 3]
    assert {index for share in shares for index in share} == set(range(7))


def test_the_typical_shape_is_the_medoid():
    shapes = shape_data("lamp").evaluation_set("train")
    clouds = [torch.from_numpy(shapes[index]["truth"])[None] for index in range(len(shapes))]
    medoid = min(clouds, key=lambda cloud: sum(ops.chamfer_distance(cloud, other) for other in clouds))
    torch.testing.assert_close(typical_shapes(shapes)[0], medoid[0])


def test_a_resumed_loader_gives_the_rest_of_its_epoch_and_leaves_the_global_generator_alone():
    def batches(resume_at, epochs):
        data = shape_data(batch_size=4)
        data.trainer, data.resume_at = Trainer(accelerator="cpu", logger=False), resume_at
        loader, state = data.train_dataloader(), torch.get_rng_state()
        next(iter(loader))  # Lightning starts a pass before the real one.
        rows = []
        for epoch in epochs:
            loader.sampler.set_epoch(epoch)
            rows += [batch["row"].tolist() for batch in loader]
        assert torch.equal(state, torch.get_rng_state())
        return len(loader), rows

    length, whole = batches((0, 0), [2, 3])
    assert batches((2, 3), [2, 3]) == (length, whole[3:])


def test_clouds_are_plain_batches_of_a_subclass_s_training_rows():
    class EveryOther(ShapeData):
        def rows(self, split):
            return super().rows(split)[::2]

        def training_set(self):
            raise AssertionError

    data = EveryOther(shape_data().settings, 128, images=True)
    plain = data.clouds().training_set()
    assert (plain.rows, "image" in plain[0, 0]) == (data.rows("train"), False)
    assert plain[0, 0]["truth"].shape == (128, 3)
