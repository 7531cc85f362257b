import pytest
import timm
import torch

from pcgen import Inputs, PcgenError
from pcgen.nn import create_encoder
from pcgen.nn.pretrained import without_pretrained_weights
from pcgen.nn.split import before_last_stage, split_after


def trained(module):
    return {name for name, parameter in module.named_parameters() if parameter.requires_grad}


@pytest.mark.parametrize("layer", ["auto", "all", "none"])
@pytest.mark.parametrize(
    "name", ["test_resnet", "test_vit", "test_convnext", "test_efficientnet", "test_nfnet", "test_mambaout"]
)
def test_trunk_then_head_is_timms_own_network(name, layer):
    network = timm.create_model(name).eval()
    trunk, head = split_after(network, before_last_stage(network) if layer == "auto" else layer)
    image = torch.rand(2, *network.pretrained_cfg["input_size"])
    torch.testing.assert_close(head(trunk(image)), network.forward_features(image))
    assert (bool(trained(trunk)), bool(trained(head))) == (layer != "none", layer != "all")


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_mambaout", "vgg11_bn"])
def test_any_layout_of_features_pools_to_the_stated_width(name):
    with without_pretrained_weights():
        encoder = create_encoder(name)
    inputs = Inputs(torch.rand(2, 3, 96, 96))
    features = encoder.eval().features(inputs)
    assert features.code.shape == (2, encoder.width)
    torch.testing.assert_close(features.code, encoder(inputs))
    assert tuple(each.shape[1] for each in features.maps) == encoder.map_widths
    assert features.tokens.shape == (2, features.positions.shape[1], encoder.token_width)


def test_a_network_that_cannot_be_traced_still_serves_whole():
    with without_pretrained_weights(), torch.device("meta"):
        encoder = create_encoder({"name": "twins_pcpvt_small", "frozen": "all"})
        assert encoder(Inputs(torch.rand(2, 3, 224, 224))).shape == (2, encoder.width)
        with pytest.raises(PcgenError, match="`all` or `none`"):
            create_encoder({"name": "twins_pcpvt_small", "frozen": "blocks.2"})


def test_by_default_vgg_trains_its_last_three_convolutions_and_resnet_its_last_stage():
    with without_pretrained_weights(), torch.device("meta"):
        vgg, resnet = create_encoder("vgg16_bn.tv_in1k"), create_encoder("resnet18.a1_in1k")
        assert vgg.run_trunk(torch.rand(1, 3, 224, 224)).shape == (1, 512, 14, 14)
    assert sum(each.numel() for each in vgg.parameters()) == 14_723_136
    assert sum(each.numel() for each in vgg.parameters() if each.requires_grad) == 7_079_424 + 3 * 1024
    assert {name.split(".")[3] for name in trained(vgg)} == {"34", "35", "37", "38", "40", "41"}
    assert {name.split(".")[2] for name in trained(resnet)} == {"layer4"}


def test_the_trunk_stays_in_evaluation_mode():
    encoder = create_encoder({"name": "test_resnet", "pretrained": False, "frozen": "layer2"}).train()
    before = {name: value.clone() for name, value in encoder.state_dict().items()}
    encoder(Inputs(torch.rand(2, 3, 64, 64)))
    changed = {name for name, value in encoder.state_dict().items() if not value.equal(before[name])}
    assert {name.split(".")[0] for name in changed} == {"head"}


def test_a_known_trunk_output_serves_only_the_unchanged_image():
    encoder = create_encoder({"name": "test_resnet", "pretrained": False, "frozen": "layer2"}).eval()
    image = torch.rand(2, 3, 64, 64)
    own, darker = encoder(Inputs(image)), encoder(Inputs(image / 2))
    with encoder.knowing(image, encoder.run_trunk(image).flip(0)):
        torch.testing.assert_close(encoder(Inputs(image)), own.flip(0))
        torch.testing.assert_close(encoder(Inputs(image / 2)), darker)
        torch.testing.assert_close(encoder(Inputs(image.div_(2))), darker)


def test_weights_come_from_a_file(tmp_path):
    source = timm.create_model("test_resnet").state_dict()
    torch.save(source, tmp_path / "weights.pt")
    encoder = create_encoder(
        {"name": "test_resnet", "pretrained": False, "weights": str(tmp_path / "weights.pt")}
    )
    torch.testing.assert_close(encoder.trunk.network.conv1.state_dict()["0.weight"], source["conv1.0.weight"])


@pytest.mark.parametrize(
    ("layer", "message"), [("layr3", "Did you mean 'layer3'"), ("layer3.0.conv1", "cannot be cut")]
)
def test_a_bad_cut_is_refused(layer, message):
    with pytest.raises(PcgenError, match=message):
        create_encoder({"name": "test_resnet", "pretrained": False, "frozen": layer})


@pytest.mark.parametrize("frozen", ["none", "layer2", "layer3.0", "layer3", "layer4", "all"])
def test_maps_are_timms_last_two_stages_wherever_the_cut_lies_and_whatever_is_known(frozen, monkeypatch):
    monkeypatch.setattr("pcgen.nn.image_encoder._PIXELS_AT_ONCE", 1)  # The trunk runs in slices.
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", num_classes=0).eval()
    torch.manual_seed(0)
    encoder = create_encoder({"name": "test_resnet", "pretrained": False, "frozen": frozen}).eval()
    image = torch.rand(2, 3, 64, 96)
    expected = network.forward_intermediates((image - encoder.mean) / encoder.std, 2, intermediates_only=True)
    torch.testing.assert_close(encoder.features(Inputs(image)).maps, expected)
    with encoder.knowing(image, encoder.run_trunk(image)):
        features = encoder.features(Inputs(image))
    torch.testing.assert_close(features.maps, expected)
    torch.testing.assert_close(features.tokens[:, 2], expected[1][:, :, 0, 2])
    torch.testing.assert_close(features.positions[0, 2], torch.tensor([2 / 3, -1 / 2]))


@pytest.mark.parametrize("frozen", ["all", "blocks.1", "none"])
def test_a_shortened_transformer_reads_the_pictures_own_size_and_needs_only_the_known_output(frozen):
    torch.manual_seed(0)
    network = timm.create_model("test_vit2", num_classes=0).eval()  # It has a register token.
    torch.manual_seed(0)
    encoder = create_encoder({"name": "test_vit2", "pretrained": False, "frozen": frozen, "blocks": 3}).eval()
    image = torch.rand(2, 3, 32, 48)
    (expected,) = network.forward_intermediates(
        (image - encoder.mean) / encoder.std, [2], norm=True, intermediates_only=True
    )
    with encoder.knowing(image, encoder.run_trunk(image).flip(0)):
        features = encoder.features(Inputs(image))
    torch.testing.assert_close(features.maps[-1], expected.flip(0))
    torch.testing.assert_close(features.positions[0, 2], torch.tensor([2 / 3, -1 / 2]))
    assert encoder.features(Inputs(torch.rand(1, 3, 39, 41))).maps[0].shape[2:] == (2, 3)


@pytest.mark.parametrize(
    ("name", "blocks", "message"),
    [("test_vit", 7, "1 to 6"), ("test_vit", 0, "1 to 6"), ("test_resnet", 2, "Leave")],
)
def test_a_bad_number_of_blocks_is_refused(name, blocks, message):
    with pytest.raises(PcgenError, match=message):
        create_encoder({"name": name, "pretrained": False, "blocks": blocks})
