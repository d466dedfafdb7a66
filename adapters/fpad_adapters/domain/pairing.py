"""Choosing a style patch for each content patch."""

import numpy as np

from fpad_adapters.domain.routes import StyleRoute
from fpad_sdk.patches import PatchSet
from fpad_sdk.toolkit.ridges import Rows, ridge_flow

_CHUNK = 64


class Pairing:
    """Of `candidates` random styles on a route, takes the one whose ridges run most like the content's.

    A network's channels respond to direction, so a style whose ridges run another way is painted across the content.
    """

    def __init__(self, patches: PatchSet, routes: list[StyleRoute], candidates: int = 1) -> None:
        self.patches, self.routes, self._candidates = patches, routes, candidates
        self._flows = np.full(len(patches.labels), np.nan, np.complex128)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
        """Content and style rows for training, with every route equally likely."""
        # Trained to make spoofs look like live patches, a generator would erase what gives them away.
        routes = [route for route in self.routes if route.same_class] or self.routes
        chosen = [routes[index] for index in rng.integers(len(routes), size=count)]
        content = np.array([rng.choice(route.content) for route in chosen])
        return content, self._best(content, np.array([rng.choice(route.style, self._candidates) for route in chosen]))

    def every(self, count: int, rng: np.random.Generator, reader: int | None = None) -> tuple[Rows, Rows]:
        """Each content row once for each of its routes (to `reader` alone, if given), shuffled, `count` at most."""
        routes = [route for route in self.routes if reader in (None, route.reader)]
        content = np.concatenate([route.content for route in routes])
        origin = np.repeat(np.arange(len(routes)), [len(route.content) for route in routes])
        order = rng.permutation(len(content))[:count]
        styles = np.array([rng.choice(routes[index].style, self._candidates) for index in origin[order]])
        return content[order], self._best(content[order], styles)

    def _best(self, content: Rows, styles: Rows) -> Rows:
        if self._candidates == 1:
            return styles[:, 0]
        needed = np.union1d(content, styles)
        needed = needed[np.isnan(self._flows[needed])]
        for start in range(0, len(needed), _CHUNK):
            rows = needed[start : start + _CHUNK]
            self._flows[rows] = ridge_flow(self.patches.pixels[rows], self.patches.pixels.shape[-1])[:, 0, 0]
        nearest = np.abs(self._flows[styles] - self._flows[content, None]).argmin(1)
        return styles[np.arange(len(styles)), nearest]
