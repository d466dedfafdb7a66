import subprocess
import sys
from xml.etree.ElementTree import fromstring

import pytest

from fpad_sdk.evaluation.report.plot import BLUE, Axis, Plot, Series


@pytest.mark.parametrize(
    ("low", "high", "ticks"),
    [(0, 0, [0, 1]), (0, 3, [0, 1, 2, 3]), (0, 255, [0, 100, 200, 300]), (-2.5, 9, [-5, 0, 5, 10])],
)
def test_an_axis_covers_its_range_with_round_ticks(low, high, ticks):
    axis = Axis.rounded("", low, high)
    assert (axis.low, axis.high, list(axis.ticks)) == (ticks[0], ticks[-1], ticks)


def test_points_lie_on_their_ticks_and_text_stays_text():
    x, y = Axis("<b>", 0, 10, {5: "five"}), Axis("", 0, 4, {1: "one", 3: "three"})
    (chart,) = fromstring(Plot(x, y, [Series("dot", 5, 3, BLUE)]).svg())
    texts = {one.text: one for one in chart if one.text}
    assert "<b>" in texts
    assert float(texts["three"].get("y")) < float(texts["one"].get("y"))
    assert chart[-1].get("d") == f"M{texts['five'].get('x')} {float(texts['three'].get('y')) - 4}h0"


def test_the_monitors_page_needs_no_extra():
    code = "import sys, fpad_sdk.hosts.monitor.page; sys.exit(bool({'scipy', 'sklearn', 'jinja2'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
