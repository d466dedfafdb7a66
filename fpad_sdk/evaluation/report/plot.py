"""The one way to draw a chart. It is not matplotlib, because `fpad monitor --report` needs no extra."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike

BLUE, ORANGE, GREEN, INK = "#0072b2", "#d55e00", "#009e73", "#333333"
_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 440, 52, 20, 28, 40
# Each style is the attributes of one path. A dot is a stroke of no length with a round cap.
_STYLES: dict[str, dict[str, object]] = {
    "line": {"stroke_width": 2},
    "dashes": {"stroke_dasharray": "4 3"},
    "area": {"stroke_width": 0, "fill_opacity": 0.6},
    "dot": {"stroke_width": 8, "stroke_linecap": "round"},
    "dots": {"stroke_width": 4, "stroke_linecap": "round", "stroke_opacity": 0.6},
}


@frozen
class Axis:
    """A linear axis. `ticks` gives the text at each place."""

    label: str
    low: float
    high: float
    ticks: Mapping[float, str] = field(factory=dict)

    @classmethod
    def rounded(cls, label: str, low: float, high: float) -> Axis:
        """An axis that covers this range, with a few ticks at whole, round numbers."""
        least = max(1, (high - low) / 5)
        step = next(n for n in np.array([1, 2, 5, 10]) * 10 ** int(math.log10(least)) if n >= least)
        ticks = range(math.floor(low / step) * step, (math.ceil(max(high, low + 1) / step) + 1) * step, step)
        return cls(label, ticks[0], ticks[-1], {tick: f"{tick:,}" for tick in ticks})

    def share(self, values: ArrayLike) -> np.ndarray:
        return np.ravel((np.asarray(values, float) - self.low) / (self.high - self.low))


@frozen(eq=False)
class Series:
    """Points in the axes' units. Those with a label are in the legend."""

    style: Literal["line", "dashes", "area", "dot", "dots"]
    x: ArrayLike
    y: ArrayLike
    colour: str = INK
    label: str = ""


@frozen(eq=False)
class Plot:
    """Series on two axes."""

    x: Axis
    y: Axis
    series: Sequence[Series] = ()
    height: int = 340

    def element(self) -> Element:
        """The chart as an `svg` element."""
        width, base = _WIDTH - _LEFT - _RIGHT, self.height - _BOTTOM
        svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {_WIDTH} {self.height}")
        chart = add(svg, "g", font_family="system-ui, sans-serif", font_size=12, text_anchor="middle", fill=INK)

        def across(values: ArrayLike) -> list[float]:
            return list((_LEFT + width * self.x.share(values)).round(1).tolist())

        def down(values: ArrayLike) -> list[float]:
            return list((base - (base - _TOP) * self.y.share(values)).round(1).tolist())

        for x, text in zip(across(list(self.x.ticks)), self.x.ticks.values(), strict=True):
            add(chart, "path", d=f"M{x} {_TOP}V{base}", stroke="#e6e6e6")
            add(chart, "text", text, x=x, y=base + 16)
        for y, text in zip(down(list(self.y.ticks)), self.y.ticks.values(), strict=True):
            add(chart, "path", d=f"M{_LEFT} {y}h{width}", stroke="#e6e6e6")
            add(chart, "text", text, x=_LEFT - 5, y=y + 4, text_anchor="end")
        add(chart, "path", d=f"M{_LEFT} {_TOP}V{base}h{width}", stroke=INK, fill="none")
        add(chart, "text", self.x.label, x=_LEFT + width / 2, y=self.height - 6)
        add(chart, "text", self.y.label, transform=f"translate(12 {(_TOP + base) / 2}) rotate(-90)")
        left = _LEFT
        for one in self.series:
            _draw(chart, one, across(one.x), down(one.y))
            if one.label:
                key = [(0, 7), (14, 7), (14, 17), (0, 17)] if one.style == "area" else [(0, 12), (14, 12)]
                key = [(10, 12)] if one.style.startswith("dot") else key
                _draw(chart, one, [left + x for x, _ in key], [y for _, y in key])
                add(chart, "text", one.label, x=left + 19, y=16, text_anchor="start")
                left += 30 + 7 * len(one.label)
        return svg

    def svg(self) -> bytes:
        """The chart as an SVG file."""
        return bytes(tostring(self.element(), "utf-8"))


def add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    """A new child element, whose text stays text. An underscore in an attribute's name is a hyphen."""
    names = {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    element = SubElement(parent, tag, names)
    element.text = text
    return element


def _draw(chart: Element, series: Series, xs: Sequence[float], ys: Sequence[float]) -> None:
    points = [f"{x} {y}" for (x, y), _ in groupby(zip(xs, ys, strict=True))]
    path = "".join(f"M{point}h0" for point in points) if series.style.startswith("dot") else "M" + "L".join(points)
    fill = series.colour if series.style == "area" else "none"
    add(chart, "path", "", d=path, stroke=series.colour, fill=fill, **_STYLES[series.style])
