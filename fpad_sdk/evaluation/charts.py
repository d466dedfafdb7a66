"""The report's charts. They use no pyplot, so the host's matplotlib state is left alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from fpad_sdk.evaluation.curve import Ranking
from fpad_sdk.evaluation.metrics import apcer, bpcer
from fpad_sdk.evaluation.trials import Trial

_LIVE, _ATTACK, _INK = "#0072b2", "#d55e00", "#333333"
_DET_TICKS = np.array([0.00001, 0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 1.0])
_SCORE_TICKS = np.array([1e-12, 1e-9, 1e-6, 1e-4, 0.01, 0.1])


def _axes() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.8, 3.7), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def det_chart(live: Sequence[float], attack: Sequence[float], threshold: float | None) -> Figure:
    """BPCER against pooled APCER. Normal-deviate axes reach neither 0 nor 100%, which are drawn at the edges."""
    figure, axes = _axes()
    floor = min(0.005, 0.5 / max(len(live), len(attack)))

    def place(rates: object) -> np.ndarray:
        return np.asarray(special.ndtri(np.clip(np.asarray(rates), floor, 0.995)))

    curve = Ranking(live, attack, gated=True).curve()
    axes.plot(place(curve.apcer), place(curve.bpcer), color=_LIVE, linewidth=2)
    axes.plot(place([0, 1]), place([0, 1]), color="#bbbbbb", linewidth=0.8, linestyle=":", label="equal errors")
    if threshold is not None:
        point = place(apcer(attack, threshold)), place(bpcer(live, threshold))
        axes.plot(*point, "o", color=_INK, label="at the threshold")
    ticks = [0.0, *_DET_TICKS[1.9 * floor < _DET_TICKS]]
    labels = [f"{tick * 100:g}" for tick in ticks]
    limits = (float(place(0)) - 0.12, float(place(1)) + 0.12)
    axes.set_xticks(place(ticks), labels)
    axes.set_yticks(place(ticks), labels)
    axes.set(xlim=limits, ylim=limits, xlabel="APCER, pooled (%)", ylabel="BPCER (%)")
    axes.grid(color="#e6e6e6")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def score_chart(live: Sequence[Trial], attack: Sequence[Trial], threshold: float | None) -> Figure:
    """Histograms over the log-odds, because a good model's scores all crowd into the ends of 0..1.

    Args:
        live: The live captures that have a score. The gated ones' part of a bar is hatched.
    """
    figure, axes = _axes()

    def place(scores: object) -> np.ndarray:
        return np.asarray(special.logit(np.clip(np.asarray(scores), 1e-13, 1 - 1e-13)))

    reach = max(3.0, float(np.abs(place([*(one.score for one in (*live, *attack)), threshold or 0.5])).max()) * 1.03)
    edges = np.linspace(-reach, reach, 41)

    def bars(trials: Sequence[Trial], **style: Any) -> None:
        if trials:
            axes.stairs(np.histogram(place([one.score for one in trials]), edges)[0], edges, **style)

    bars(attack, fill=True, alpha=0.6, color=_ATTACK, label="spoof")
    bars(live, fill=True, alpha=0.6, color=_LIVE, label="live")
    bars([one for one in (*live, *attack) if one.gated], hatch="////", color=_INK, linewidth=0, label="gated")
    if threshold is not None:
        axes.axvline(float(place(threshold)), color=_INK, linestyle="--", linewidth=1, label="threshold")
    outer = float(_SCORE_TICKS[place(_SCORE_TICKS) >= -reach][0])
    inner = float(min(_SCORE_TICKS, key=lambda tick: abs(place(tick) - place(outer) / 2)))
    # The labels are wide, so an inner one is shown only where it has room.
    low = [outer, inner] if place(inner) - place(outer) > 0.35 * reach else [outer]
    labels = [*(f"{t:g}" for t in low), "0.5", *(f"{1 - t:g}" if t > 1e-5 else f"1-{t:g}" for t in reversed(low))]
    axes.set_xticks(place([*low, 0.5, *(1 - tick for tick in reversed(low))]), labels)
    axes.set(xlim=(-reach, reach), xlabel="Score (log-odds scale; higher is more live)", ylabel="Captures")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    figure.legend(loc="outside upper center", ncols=4, columnspacing=1, frameon=False)
    return figure
