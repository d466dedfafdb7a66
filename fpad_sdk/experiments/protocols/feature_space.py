"""t-SNE of the target reader's patches, before and after ARL: Figure 3 of the paper on UMG and ARL."""

import numpy as np
import torch
from attrs import evolve
from sklearn.manifold import TSNE

from fpad_sdk.evaluation.report.page import Chart
from fpad_sdk.evaluation.report.plot import BLUE, ORANGE, Axis, Plot, Series
from fpad_sdk.experiments.perform import network_on_device, ungated_patches
from fpad_sdk.experiments.protocols import Plan, Request, leave_one_sensor_out
from fpad_sdk.experiments.records import Record
from fpad_sdk.experiments.tasks import Folder
from fpad_sdk.model.file import load_model

_CAPTURES_PER_CLASS, _PATCHES_PER_CAPTURE = 250, 4
_CLASSES = {True: ("live", BLUE), False: ("spoof", ORANGE)}


def plan(request: Request) -> Plan:
    plain = leave_one_sensor_out.plan(request)
    shown = [one for one in plain.records if one.tested_on != "source" and one.draw == 0]
    return evolve(plain, charts=lambda to: [_chart(request, one, to) for one in shown if to.model(one.task).exists()])


def _chart(request: Request, record: Record, folder: Folder) -> Chart:
    seed, registry, model = request.study.seed, request.budgets.registry, load_model(folder.model(record.task))
    rng, pipeline = np.random.default_rng(seed), model.pipeline(model.base)  # The same patches for each method.
    shuffled = [record.tests[index] for index in rng.permutation(len(record.tests))]
    samples = [one for side in _CLASSES for one in [s for s in shuffled if s.live is side][:_CAPTURES_PER_CLASS]]
    network, features, live = network_on_device(pipeline, registry), [], []
    for sample, pixels in zip(samples, ungated_patches(record.task, samples, pipeline, registry), strict=True):
        if len(chosen := rng.permutation(pixels)[:_PATCHES_PER_CAPTURE]):
            with torch.inference_mode():
                features.append(network.encode(torch.tensor(chosen, device=network.fusion.device)).cpu().numpy())
            live += [sample.live] * len(chosen)
    points = TSNE(perplexity=min(30, (len(live) - 1) / 3), random_state=seed).fit_transform(np.concatenate(features))
    x, y = (Axis("", float(values.min()) - 1, float(values.max()) + 1) for values in points.T)
    dots = {side: points[np.array(live) == side].T for side in _CLASSES}
    figure = Plot(
        x, y, [Series("dots", dots[side][0], dots[side][1], colour, name) for side, (name, colour) in _CLASSES.items()]
    )
    caption = f"t-SNE of the encoder's features for {len(points):,} patches from the target's test split."
    return Chart(f"{record.method} on {record.target}", figure, caption)
