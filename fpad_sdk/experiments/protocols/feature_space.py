"""t-SNE of the target reader's patches, before and after ARL: Figure 3 of the paper on UMG and ARL."""

import numpy as np
import torch
from attrs import evolve
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from fpad_sdk.evaluation.report import Chart
from fpad_sdk.experiments.perform import network_on_device, ungated_patches
from fpad_sdk.experiments.protocols import Plan, Request, leave_one_sensor_out
from fpad_sdk.experiments.records import Record
from fpad_sdk.experiments.tasks import Folder
from fpad_sdk.model.file import load_model

_CAPTURES_PER_CLASS, _PATCHES_PER_CAPTURE = 250, 4
_CLASSES = {True: ("live", "#0072b2"), False: ("spoof", "#d55e00")}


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
    figure = Figure(figsize=(4.8, 4.2), layout="constrained")
    axes = figure.add_subplot(xticks=[], yticks=[])
    for side, (name, colour) in _CLASSES.items():
        x, y = points[np.array(live) == side].T
        axes.scatter(x, y, s=7, color=colour, alpha=0.6, linewidths=0, label=name)
    figure.legend(loc="outside upper center", ncols=2, frameon=False, markerscale=2.5)
    caption = f"t-SNE of the encoder's features for {len(points):,} patches from the target's test split."
    return Chart(f"{record.method} on {record.target}", figure, caption)
