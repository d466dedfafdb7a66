"""Training one network of a job."""

from functools import cache

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from fpad_sdk.interfaces import Generator, Objective
from fpad_sdk.model.schema import FUSION
from fpad_sdk.network import SHARED_HEAD, PadNetwork, live_output, load_network
from fpad_sdk.patches import NONE, PatchSet
from fpad_sdk.registry import Registry
from fpad_sdk.training.data.corpus import Corpus
from fpad_sdk.training.gates.kinds import gates_of
from fpad_sdk.training.gates.linear import Features, Linear, Matrix, Rows, discriminant
from fpad_sdk.training.generators.check import checked_output
from fpad_sdk.training.job import Job
from fpad_sdk.training.loop import features_of, fit
from fpad_sdk.training.run import Run

# Real spoofs fall about halfway between imitations and live skin, so that boundary lies this far towards live skin.
_PAST_REAL_SPOOFS = 0.76


class Trainer:
    """Trains one network of the job on a given part of its captures."""

    def __init__(self, job: Job, corpus: Corpus, run: Run, registry: Registry) -> None:
        self._job, self._corpus, self._run, self._registry = job, corpus, run, registry
        self._generator: Generator | None = job.create("generator", registry)
        self._objective: Objective | None = job.create("objective", registry)
        self._frozen_features = cache(self._parents_features)

    def train(self, chosen: NDArray[np.bool_], most_steps: int = 0, start: PadNetwork | None = None) -> PadNetwork:
        """`chosen` has a flag for each capture. `most_steps`, unless it is 0, shortens the training.

        `start` is a network of this job to train further, in place of a new one.
        """
        job, recipe, run, patches = self._job, self._job.recipe, self._run, self._corpus.patches
        given = np.flatnonzero(chosen[patches.labels["capture"]])
        rows = given[patches.labels["rescaled"][given] == 0]
        network = self._network(start)
        if job.recipe.is_frozen:
            self._fit_heads(network.to(run.device).eval(), patches, rows)
            self._fit_gates(network, patches, rows, self._frozen_features().__getitem__)
            return network
        if self._objective:
            self._objective.prepare(network.encoder.features, patches, rows, run)
        if self._generator and recipe.generator:
            self._generator.fit(patches, given, job.target, run)
            made = self._generator.generate(patches, given, job.target, run)
            patches = self._corpus.extended(checked_output(made, patches, given, recipe.generator.id))
            rows = np.concatenate([rows, np.arange(len(self._corpus.patches.labels), len(patches.labels))])
        steps = min(recipe.steps, most_steps or recipe.steps)
        fit(network, patches, rows, evolve(recipe, steps=steps), run, self._objective)
        # A network that learnt on this reader has all that it needs in its last layer, which is cheaper to score.
        wide = bool(job.parent)
        self._fit_gates(network, patches, rows, lambda at: features_of(network, patches.pixels[at], every_layer=wide))
        return network

    def _network(self, start: PadNetwork | None) -> PadNetwork:
        job, recipe = self._job, self._job.recipe
        self._run.seed_torch("network")
        heads = [SHARED_HEAD] if recipe.heads == "shared" else sorted({sample.sensor for sample in job.samples})
        gates = [kind.head(key) for kind in gates_of(recipe) if kind.targets for key in job.readers]
        if start:
            return start.with_heads(heads, gates)
        if not job.parent:
            return PadNetwork(job.create("encoder", self._registry), heads, gates)
        parent = load_network(job.parent, self._registry)
        network = parent.with_heads(heads, gates)
        if job.kin:
            key = job.readers[0]
            sources = {live_output(key): job.kin.output} | {gate.output: gate.output for gate in job.kept_gates}
            sources |= {kind.head(key): kind.head(job.kin.sensor.id) for kind in gates_of(recipe)}
            wanted = {*network.outputs, *(gate.output for gate in job.kept_gates)}
            names = [output for output in parent.outputs if output != FUSION]
            pairs = {new: names.index(old) for new, old in sources.items() if new in wanted and old in names}
            weight, bias = (values.detach().numpy()[list(pairs.values())] for values in parent.heads.parameters())
            # The training loop reads the last layer alone.
            network.add_outputs(
                list(pairs), weight if job.recipe.is_frozen else weight[:, -parent.encoder.features :], bias
            )
        return network

    def _parents_features(self) -> Matrix:
        network = self._network(None).to(self._run.device).eval()
        return features_of(network, self._corpus.patches.pixels, every_layer=True)

    def _fit_heads(self, network: PadNetwork, patches: PatchSet, rows: Rows) -> None:
        """In place of the training loop: each head is a discriminant on every layer's features, which stay."""
        job, features, labels = self._job, self._frozen_features(), patches.labels[rows]
        for key in job.readers:
            own = labels["sensor"] == patches.sensors.index(key)
            usual = own & ~labels["degraded"]
            live, spoofs = (features[rows[usual & (labels["live"] == label)]] for label in (1, 0))
            if len(spoofs):
                _set(network, [live_output(key)], discriminant(live, spoofs))
            elif not job.kin:  # Another unit of a known reader keeps the head that has seen real spoofs.
                imitations = features[rows[own & labels["imitated"]]]
                _set(network, [live_output(key)], discriminant(live, imitations, boundary=_PAST_REAL_SPOOFS))
            for kind in gates_of(job.recipe):
                if kind.targets:
                    targets, weights = kind.targets(labels, own, job.recipe)
                    wanted, others = (weights > 0) & targets & ~labels["imitated"], (weights > 0) & ~targets
                    # A discriminant parts two clouds, so imitations stand on a side alone or not at all.
                    others = others & labels["imitated"] if labels["imitated"][others].any() else others
                    fitted = discriminant(features[rows[wanted]], features[rows[others]])
                    _set(network, [kind.head(key)], fitted)

    def _fit_gates(self, network: PadNetwork, patches: PatchSet, rows: Rows, features: Features) -> None:
        labels = patches.labels[rows]
        live = (labels["material"] == NONE) & ~labels["degraded"] & ~labels["generated"]
        for key in self._job.readers:
            own = live & (labels["sensor"] == patches.sensors.index(key))
            for kind in gates_of(self._job.recipe):
                if kind.fit:
                    fitted = kind.fit(features, rows[own], labels[own])
                    _set(network, [f"{kind.head(key)}:{number}" for number in range(len(fitted.bias))], fitted)


def _set(network: PadNetwork, outputs: list[str], fitted: Linear) -> None:
    network.add_outputs(outputs, fitted.weight, fitted.bias)
