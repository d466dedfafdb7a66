import re
from pathlib import Path

import pytest

from fpad_sdk._support.text import as_text
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.evaluation.report.page import Chart, write_report
from fpad_sdk.evaluation.report.plot import Axis, Plot
from fpad_sdk.evaluation.report.tables import Table
from fpad_sdk.evaluation.trials import Trial

MARKUP = '<b onclick="x">{{ 7 * 7 }}$_$'


def trial(path, live, score, material=""):
    return Trial.at(Sample(path=Path(path), sensor="mine", live=live, material=material), score)


def page(folder, trials, **options):
    write_report(folder / "report.html", trials, **{"title": "Report", **options})
    return (folder / "report.html").read_text("utf-8")


def test_the_page_is_self_contained_and_users_text_stays_text(tmp_path):
    trials = [trial(MARKUP, False, 1.0, MARKUP), trial("bad\udcff.png", True, 0.0)]
    tables, figures = (
        [Table(MARKUP, [MARKUP], [[MARKUP]], MARKUP)],
        [Chart(MARKUP, Plot(*[Axis(MARKUP, 0, 1)] * 2), MARKUP)],
    )
    html = page(tmp_path, trials, title=MARKUP, notes=[MARKUP], tables=tables, figures=figures, thresholds={"mine": 1})
    assert "<b onclick" not in html
    assert html.count("&lt;b onclick=&#34;x&#34;&gt;{{ 7 * 7 }}$_$") == 13
    assert re.findall(r'(?:src|href)="([^;"]*)', html) == ["data:image/svg+xml"] * 3


def test_the_worst_errors_come_first_and_pictures_only_on_request(tmp_path, captures):
    paths = sorted(captures("spoof", range(13)).rglob("*.bmp"))
    trials = [trial(path, False, 0.49 + number / 100) for number, path in enumerate(paths)]
    html = page(tmp_path, trials)
    assert re.findall(r"n(\d{3})\.bmp", html) == [f"{number:03}" for number in range(12, 2, -1)]
    assert "the worst 10 of 12" in html
    assert "image/png" not in html
    assert page(tmp_path, trials, pictures=True).count("data:image/png") == 10


def test_a_page_without_scores_or_without_trials_has_no_charts(tmp_path):
    assert "poor_capture" in (html := page(tmp_path, [trial("blank.png", True, None)]))
    assert "<img" not in html + page(tmp_path, [])


@pytest.mark.parametrize("value", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", "  =1"])
def test_a_formula_becomes_text(value):
    assert as_text(value) == f"'{value}"
    assert as_text(f"a{value}") == f"a{value}"
