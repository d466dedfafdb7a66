import numpy as np
import onnx
import torch

from fpad_plugins.encoders.ridgenet import RidgeNet
from fpad_sdk.model.file import STARTER, load_model
from fpad_sdk.model.reference import reference_patches
from fpad_sdk.network import PadNetwork, load_network
from fpad_sdk.registry import Registry
from fpad_sdk.training.export import export_pipeline, to_onnx
from fpad_sdk.training.loop import features_of, predict


def test_outputs_on_every_layer_export_and_reload():
    registry, parent = Registry(), load_model(STARTER).pipelines[0]
    network, patches = load_network(parent, registry), reference_patches(parent.patch_size)
    before, features = predict(network, patches), features_of(network, patches, every_layer=True)
    assert features.shape[1] == sum(channels for channels, *_ in parent.encoder.settings["layers"])
    weights = np.random.default_rng(0).normal(0, 0.1, (2, features.shape[1]))
    network.add_outputs(["material:new", network.outputs[-1]], weights, [1, 2])
    expected = np.column_stack([before[:, :-1], features @ weights[1] + 2, features @ weights[0] + 1])
    np.testing.assert_allclose(predict(network, patches), expected, atol=1e-3)
    facts = {key: getattr(parent, key) for key in ("dpi", "extractor", "encoder", "pooling", "provenance")}
    reloaded = load_network(export_pipeline(network, **facts, registry=registry), registry)
    torch.testing.assert_close(reloaded.state_dict(), network.state_dict())


def test_an_export_holds_no_tiny_weight():
    network = PadNetwork(RidgeNet(), ["a"]).eval()
    network.encoder.body[1].weight.data[0] = 1e-30
    weights = map(onnx.numpy_helper.to_array, onnx.load_from_string(to_onnx(network, 48)).graph.initializer)
    assert not any(((one != 0) & (np.abs(one) < 1e-12)).any() for one in weights)
