"""Training one network of a job."""

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from fpad_sdk.interfaces import Generator, Objective
from fpad_sdk.network import SHARED_HEAD, PadNetwork, gate_output, load_network
from fpad_sdk.registry import Registry
from fpad_sdk.training.corpus import Corpus
from fpad_sdk.training.generator_check import checked_output
from fpad_sdk.training.job import Job
from fpad_sdk.training.live_gaussian import add_live_gaussian
from fpad_sdk.training.loop import fit
from fpad_sdk.training.run import Run


class Trainer:
    """Trains one network of the job on a given part of its captures."""

    def __init__(self, job: Job, run: Run, registry: Registry) -> None:
        self._job, self._run, self._registry = job, run, registry
        self._generator: Generator | None = job.create("generator", registry)
        self._objective: Objective | None = job.create("objective", registry)

    def train(
        self, corpus: Corpus, chosen: NDArray[np.bool_], most_steps: int = 0, start: PadNetwork | None = None
    ) -> PadNetwork:
        """`chosen` has a flag for each capture. `most_steps`, unless it is 0, shortens the training.

        `start` is a network of this job to train further, in place of a new one.
        """
        job, run, patches = self._job, self._run, corpus.patches
        given = np.flatnonzero(chosen[patches.labels["capture"]])
        rows = given[patches.labels["rescaled"][given] == 0]
        network = self._network(start)
        if self._objective:
            self._objective.prepare(network.encoder.features, patches, rows, run)
        if self._generator and job.recipe.generator:
            self._generator.fit(patches, given, job.target, run)
            made = self._generator.generate(patches, given, job.target, run)
            patches = corpus.extended(checked_output(made, patches, given, job.recipe.generator.id))
            rows = np.concatenate([rows, np.arange(len(corpus.patches.labels), len(patches.labels))])
        recipe = evolve(job.recipe, steps=min(job.recipe.steps, most_steps or job.recipe.steps))
        fit(network, patches, rows, recipe, run, self._objective)
        for key in job.readers if recipe.synthetic_share else ():
            add_live_gaussian(network, patches, rows, key)
        return network

    def _network(self, start: PadNetwork | None) -> PadNetwork:
        job, recipe = self._job, self._job.recipe
        self._run.seed_torch("network")
        heads = [SHARED_HEAD] if recipe.heads == "shared" else sorted({sample.sensor for sample in job.samples})
        shares = {"skin": recipe.synthetic_share, "quality": recipe.degraded_share}
        gates = [gate_output(role, key) for role, share in shares.items() if share for key in job.readers]
        if start:
            return start.with_heads(heads, gates)
        if job.parent:
            return load_network(job.parent, self._registry).with_heads(heads, gates)
        return PadNetwork(job.create("encoder", self._registry), heads, gates)
