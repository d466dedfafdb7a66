"""The report's charts."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike
from scipy import special

from fpad_sdk.evaluation.curve import Ranking
from fpad_sdk.evaluation.metrics import apcer, bpcer
from fpad_sdk.evaluation.report.plot import BLUE, GREEN, INK, ORANGE, Axis, Plot, Series
from fpad_sdk.evaluation.trials import Trial

_DET_TICKS = np.array([0.00001, 0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 1.0])
_SCORE_TICKS = np.array([1e-12, 1e-9, 1e-6, 1e-4, 0.01, 0.1])


def det_plot(scores: Mapping[str, tuple[Sequence[float], Sequence[float]]], threshold: float | None = None) -> Plot:
    """A DET curve for each name's live and attack scores. Its axes reach neither 0 nor 100%, so those are the edges."""
    floor = min(0.005, 0.5 / max(len(side) for pair in scores.values() for side in pair))

    def place(rates: ArrayLike) -> np.ndarray:
        return np.asarray(special.ndtri(np.clip(rates, floor, 0.995)))

    series = [Series("dashes", place([0, 1]), place([0, 1]), "#bbbbbb", "equal errors")]
    for (name, (live, attack)), colour in zip(scores.items(), cycle((BLUE, ORANGE, GREEN, INK))):
        curve = Ranking(live, attack, gated=True).curve()
        series.append(Series("line", place(curve.apcer), place(curve.bpcer), colour, name))
        if threshold is not None:
            point = place(apcer(attack, threshold)), place(bpcer(live, threshold))
            series.append(Series("dot", *point, INK, "at the threshold"))
    ticks = {float(place(tick)): f"{tick * 100:g}" for tick in (0.0, *_DET_TICKS[1.9 * floor < _DET_TICKS])}
    axis = Axis("APCER, pooled (%)", float(place(0)) - 0.12, float(place(1)) + 0.12, ticks)
    return Plot(axis, evolve(axis, label="BPCER (%)"), series)


def score_chart(live: Sequence[Trial], attack: Sequence[Trial], threshold: float | None) -> Plot:
    """Histograms over the log-odds, because a good model's scores all crowd into the ends of 0..1.

    Every trial has a score. The gated ones' part of a bar is dark.
    """

    def place(scores: object) -> np.ndarray:
        return np.asarray(special.logit(np.clip(np.asarray(scores), 1e-13, 1 - 1e-13)))

    reach = max(3.0, float(np.abs(place([*(one.score for one in (*live, *attack)), threshold or 0.5])).max()) * 1.03)
    edges, series, highest = np.linspace(-reach, reach, 41), [], 1
    gated = [one for one in (*live, *attack) if one.gated]
    for label, trials, colour in (("spoof", attack, ORANGE), ("live", live, BLUE), ("gated", gated, INK)):
        if trials:
            counts = np.histogram(place([one.score for one in trials]), edges)[0]
            series.append(Series("area", edges.repeat(2), np.r_[0, counts.repeat(2), 0], colour, label))
            highest = max(highest, int(counts.max()))
    captures = Axis.rounded("Captures", 0, highest)
    if threshold is not None:
        series.append(Series("dashes", place([threshold] * 2), [0, captures.high], INK, "threshold"))
    outer = float(_SCORE_TICKS[place(_SCORE_TICKS) >= -reach][0])
    inner = float(min(_SCORE_TICKS, key=lambda tick: abs(place(tick) - place(outer) / 2)))
    # The labels are wide, so an inner one is shown only where it has room.
    low = [outer, inner] if place(inner) - place(outer) > 0.35 * reach else [outer]
    ticks = {float(place(tick)): f"{tick:g}" for tick in (*low, 0.5)}
    ticks |= {-float(place(tick)): f"{1 - tick:g}" if tick > 1e-5 else f"1-{tick:g}" for tick in low}
    return Plot(Axis("Score (log-odds scale; higher is more live)", -reach, reach, ticks), captures, series)
