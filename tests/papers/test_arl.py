import copy
import math

import numpy as np
import pytest
import torch
from attrs import evolve
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from fpad_sdk.errors import DatasetError, SettingError
from fpad_sdk.registry import Registry
from fpad_sdk.training.run import Run
from paper_patches import drawn_patches, rows_of

PATCHES = drawn_patches()


def prepared(features=4, patches=PATCHES, rows=None, **settings):
    arl = Registry().create("objective", "arl", **settings)
    run = Run()
    run.device = torch.device("cpu")
    return arl, arl.prepare(features, patches, rows_of(patches) if rows is None else rows, run)


def random_features():
    return torch.randn(len(PATCHES.labels), 4, generator=torch.Generator().manual_seed(0))


def test_each_loss_moves_only_its_own_parameters():
    arl, adversary = prepared()
    encoder, head = nn.Linear(4, 4), nn.Linear(4, 1)
    features = encoder(random_features())
    term = arl.loss(features, PATCHES.labels)
    # Equation 1 has moved the adversary, and reached nothing else.
    assert adversary.weight.abs().min() > 0
    assert encoder.weight.grad is None
    # Equation 2's second term reaches the encoder alone.
    term.backward(retain_graph=True)
    assert encoder.weight.grad.abs().min() > 0
    assert (adversary.weight.grad, head.weight.grad) == (None, None)
    # Equation 3 reaches the head, and not the adversary.
    head(features).sum().backward()
    assert head.weight.grad is not None
    assert adversary.weight.grad is None


def test_the_losses_are_the_papers_equations():
    arl, adversary = prepared(alpha=0.3, adversary_steps=5, learning_rate=0.05)
    features, sensors = random_features(), torch.tensor(PATCHES.labels["sensor"].tolist())
    expected = copy.deepcopy(adversary)
    optimiser = torch.optim.Adam(expected.parameters(), 0.05)
    for _ in range(5):
        optimiser.zero_grad()
        nn.functional.cross_entropy(expected(features), sensors).backward()
        optimiser.step()
    term = arl.loss(features, PATCHES.labels)
    torch.testing.assert_close(adversary.weight, expected.weight, atol=0.02, rtol=0)
    entropy = torch.distributions.Categorical(logits=adversary(features)).entropy().mean()
    torch.testing.assert_close(term, -0.3 * entropy)


@pytest.mark.parametrize("hidden", ["sensor", "material"])
def test_degraded_rows_and_rows_without_the_label_are_ignored(hidden):
    labels = PATCHES.labels.copy()
    labels["degraded"][::3] = True
    used = ~labels["degraded"] & (labels[hidden] >= 0)
    features = random_features().requires_grad_()
    term = prepared(hidden=hidden)[0].loss(features, labels)
    term.backward()
    np.testing.assert_array_equal(features.grad.abs().sum(1) > 0, used)
    assert math.isclose(term.item(), prepared(hidden=hidden)[0].loss(features[used], labels[used]).item(), rel_tol=1e-3)
    assert prepared(hidden=hidden)[0].loss(features[~used], labels[~used]).item() == 0


def test_fewer_than_two_domains_are_refused():
    with pytest.raises(DatasetError, match=r"two sensors.*only 'dim'"):
        prepared(rows=rows_of(PATCHES, "dim"))
    with pytest.raises(DatasetError, match=r"two materials.*only 'gelatine'"):
        prepared(rows=np.flatnonzero(PATCHES.labels["material"] < 1), hidden="material")
    with pytest.raises(SettingError, match="hidden"):
        prepared(hidden="subject")
    assert prepared(rows=rows_of(PATCHES, "dim", "unlabelled"))[1].out_features == 2


def spectra(seed):
    """Drawn patches, and their log power in four rings of frequency: enough for a linear encoder.

    Each gets its own brightness and gain, so that the readers overlap as real ones do.
    """
    patches = drawn_patches(16, 16, 32, seed)
    rows = rows_of(patches, "dim", "bright")
    patches = evolve(patches, pixels=patches.pixels[rows], labels=patches.labels[rows])
    offset, gain = np.random.default_rng(seed).normal(size=(2, len(patches.pixels), 1, 1))
    power = np.abs(np.fft.fft2(patches.pixels * np.exp(0.2 * gain) + 25 * offset)) ** 2
    rings = np.hypot(*np.meshgrid(*2 * [np.fft.fftfreq(16, 1 / 16)])).round()
    bands = np.log([power[:, rings == ring].mean(1) for ring in range(4)]).T
    return patches, torch.tensor((bands - bands.mean(0)) / bands.std(0), dtype=torch.float32)


def accuracies(alpha, seed):
    """Of a fresh probe for the reader, and of the live-or-spoof head, on patches that neither trained on."""
    torch.manual_seed(seed)
    (patches, inputs), (unseen, unseen_inputs) = spectra(0), spectra(1)
    encoder, head = nn.Linear(4, 2), nn.Linear(2, 1)
    arl, _ = prepared(2, patches, alpha=alpha, learning_rate=0.01)
    optimiser = torch.optim.Adam([*encoder.parameters(), *head.parameters()], 0.01)
    for rows in np.random.default_rng(seed).integers(len(inputs), size=(200, 64)):
        features, labels = encoder(inputs[rows]), patches.labels[rows]
        live = torch.tensor(labels["live"].tolist()).float()
        loss = nn.functional.binary_cross_entropy_with_logits(head(features)[:, 0], live)
        optimiser.zero_grad()
        (loss + arl.loss(features, labels)).backward()
        optimiser.step()
    with torch.no_grad():
        features, unseen_features = encoder(inputs), encoder(unseen_inputs)
        called_live = head(unseen_features)[:, 0].numpy() > 0
    probe = make_pipeline(StandardScaler(), LogisticRegression()).fit(features.numpy(), patches.labels["sensor"])
    return probe.score(unseen_features.numpy(), unseen.labels["sensor"]), np.mean(called_live == unseen.labels["live"])


def test_a_fresh_probe_finds_the_sensor_less_well_after_arl():
    # Adversarial training is erratic, so one run says little.
    without, with_arl = (np.mean([accuracies(alpha, seed) for seed in range(4)], 0) for alpha in (0, 0.1))
    assert with_arl[0] < without[0] - 0.1
    assert with_arl[1] > 0.95
