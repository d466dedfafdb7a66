"""Adversarial representation learning: features from which the reader, or the material, can't be told."""

from typing import Any

import numpy as np
import torch
from attrs import define, field, validators
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from fpad_sdk.errors import DatasetError
from fpad_sdk.interfaces import TrainingContext
from fpad_sdk.patches import NONE, PatchSet

_FINITE = validators.and_(validators.ge(0.0), validators.lt(float("inf")))


@define(kw_only=True, eq=False)
class Arl:
    """A linear adversary learns the `hidden` label from the features, and the encoder maximises its entropy."""

    hidden: str = field(default="sensor", validator=validators.in_(("sensor", "material")))
    alpha: float = field(default=0.1, validator=_FINITE)
    adversary_steps: int = field(default=5, validator=[validators.instance_of(int), validators.ge(1)])
    learning_rate: float = field(default=1e-3, validator=_FINITE)
    _domains: NDArray[np.int16] = field(init=False, repr=False)
    _adversary: nn.Linear = field(init=False, repr=False)
    _optimiser: torch.optim.Optimizer = field(init=False, repr=False)
    _run: TrainingContext = field(init=False, repr=False)

    def check(self, outline: PatchSet, target: str | None) -> None:
        self._domains_in(outline, outline.labels)

    def _domains_in(self, patches: PatchSet, labels: NDArray[Any]) -> NDArray[np.int16]:
        domains: NDArray[np.int16] = np.unique(labels[self.hidden][~labels["degraded"] & (labels[self.hidden] != NONE)])
        if len(domains) < 2:
            names, cure = patches.sensors, "Add captures from another reader; live ones are enough."
            if self.hidden == "material":
                names, cure = patches.materials, "Add spoofs of another material, and name each spoof's material."
            found = f"only {names[domains[0]]!r}" if len(domains) else "none"
            raise DatasetError(f"ARL needs at least two {self.hidden}s to hide, and the data has {found}. {cure}")
        return domains

    def prepare(self, features: int, patches: PatchSet, rows: NDArray[np.intp], run: TrainingContext) -> nn.Module:
        self._domains, self._run = self._domains_in(patches, patches.labels[rows]), run
        # Zeros suit a linear classifier, are the same in every process, and leave the encoder's random numbers alone.
        self._adversary = nn.Linear(features, len(self._domains), device="meta").to_empty(device=run.device)
        for parameter in self._adversary.parameters():
            nn.init.zeros_(parameter)
        fused = run.device.type == "cuda"
        self._optimiser = torch.optim.Adam(self._adversary.parameters(), self.learning_rate, fused=fused)
        return self._adversary

    def state(self) -> dict[str, Any]:
        return {"adversary": self._adversary, "adversary_optimiser": self._optimiser}

    def loss(self, features: Tensor, labels: NDArray[Any]) -> Tensor:
        """Step the adversary on equation 1, and return the second term of equation 2."""
        # Ignored rows get a weight of 0. A batch of nothing else must still take part in the processes' averaging.
        matches = (labels[self.hidden][:, None] == self._domains) & ~labels["degraded"][:, None]
        shares = torch.from_numpy(matches.astype(np.float32) / max(1, int(matches.sum())))
        if features.is_cuda:
            shares = shares.pin_memory().to(features.device, non_blocking=True)
        with torch.autocast(features.device.type, enabled=False):
            for _ in range(self.adversary_steps):
                cross_entropy(self._adversary(features.detach()), shares, reduction="sum").backward()
                self._run.average_gradients(self._adversary.parameters())
                self._optimiser.step()
                self._optimiser.zero_grad()
            log_q = linear(features, self._adversary.weight.detach(), self._adversary.bias.detach()).log_softmax(1)
            return self.alpha * ((log_q.exp() * log_q).sum(1) * shares.sum(1)).sum()
