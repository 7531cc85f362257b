import pytest
import torch
import trimesh

import pcgen


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_a_default_patch_has_the_size_of_the_authors_release():
    assert count(pcgen.create_model("atlasnet", encoder="pointnet", patches=1).decoder) == 1_716_498


@pytest.mark.parametrize(("patches", "published_millions"), [(25, 44.8), (125, 219.3)])
def test_its_size_matches_psg_nets_table_5(patches, published_millions):
    encoder = {"name": "pointnet", "head": [1024]}
    with torch.device("meta"):
        model = pcgen.create_model("atlasnet", encoder=encoder, patches=patches, hidden=[1024, 512, 256, 128])
    assert round(count(model) / 1e6, 1) == published_millions


def test_the_sphere_gives_a_closed_mesh():
    model = pcgen.create_model(
        "atlasnet", encoder="pointnet", template="sphere", patches=1, hidden=[8]
    ).eval()
    with torch.no_grad():
        mesh = model.mesh(pcgen.Inputs(points=torch.rand(1, 20, 3), num_points=200))
    assert trimesh.Trimesh(mesh.points[0].numpy(), mesh.faces.numpy(), process=False).is_watertight


def test_each_patch_has_its_own_weights():
    torch.manual_seed(0)
    model = pcgen.create_model("atlasnet", encoder="pointnet", patches=3, hidden=[16, 16]).eval()
    inputs = pcgen.Inputs(points=torch.rand(2, 20, 3), num_points=30)
    before = model(inputs)
    for weight in (model.decoder.code_weight, model.decoder.point_weight, *model.decoder.rest.weights):
        weight.detach()[1] += 0.1
    assert torch.equal((model(inputs).points != before.points).any(2), before.patch == 1)
