"""One self-contained HTML page about a set of trials."""

import base64
import io
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from attrs import frozen
from PIL import Image

from fpad_sdk._support.outputs import REPORT, OutputPath, write_output
from fpad_sdk._support.text import percent
from fpad_sdk.capture.read import read_capture
from fpad_sdk.errors import ImageError
from fpad_sdk.evaluation.metrics import Summary, summarise
from fpad_sdk.evaluation.report import tables as text
from fpad_sdk.evaluation.report.charts import det_plot, score_chart
from fpad_sdk.evaluation.report.plot import Plot
from fpad_sdk.evaluation.report.tables import Table
from fpad_sdk.evaluation.report.verdict import Verdict
from fpad_sdk.evaluation.trials import Trial, by_reader
from fpad_sdk.model.measurement import Rate
from fpad_sdk.sensor import Sensor

_WORST = 10
_THUMBNAIL = (220, 220)


@frozen
class Chart:
    """A plot for a report."""

    title: str
    figure: Plot
    caption: str = ""


def write_report(
    path: OutputPath,
    trials: Sequence[Trial],
    *,
    title: str,
    verdicts: Sequence[Verdict] = (),
    notes: Sequence[str] = (),
    pictures: bool = False,
    sensors: Mapping[str, Sensor] | None = None,
    thresholds: Mapping[str, float] | None = None,
    tables: Sequence[Table] = (),
    figures: Sequence[Chart] = (),
    reader_tables: Mapping[str, Sequence[Table]] | None = None,
) -> None:
    """Write one page: the verdicts, the caller's own tables and figures, and a section for each reader.

    Args:
        pictures: Whether to show the worst errors' fingerprints. The page then needs the same care as the captures.
        sensors: By id. They say which readers are simulated, and how to read their captures for `pictures`.
    """
    import jinja2  # It is loaded only when a page is asked for.

    readers: list[dict[str, Any]] = [
        _section(own, (sensors or {}).get(key) or Sensor(key, 500), (thresholds or {}).get(key))
        | {"further_tables": (reader_tables or {}).get(key, ())}
        for key, own in by_reader(trials).items()
    ]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"base64": lambda data: base64.b64encode(data).decode(), "thumbnail": _thumbnail}
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    overview = _overview({reader["name"]: reader["summary"] for reader in readers})
    contents = {"verdicts": verdicts, "notes": notes, "tables": [overview, *tables], "charts": figures}
    write_output(path, REPORT, template.render(contents, title=title, pictures=pictures, readers=readers))


def _overview(summaries: dict[str, Summary]) -> Table:
    def value(rate: Rate | None) -> str:
        return percent(rate.value) if rate else "n/a"

    rows = []
    for name, one in summaries.items():
        decided = [value(one.ace), text.interval(one.ace) if one.ace else "n/a", value(one.apcer), value(one.rejected)]
        cells = decided if one.decided else ["no decisions", "n/a", "n/a", "n/a"]
        rows.append([name, f"{one.live:,}", f"{one.attacks:,}", *cells, value(one.d_eer)])
    columns = ("Reader", "Live", "Spoof", "ACE", "95% interval", "Worst APCER", "Live turned away", "D-EER")
    return Table("Overview", columns, rows)


def _section(trials: list[Trial], sensor: Sensor, threshold: float | None) -> dict[str, Any]:
    summary = summarise(trials, simulated=sensor.simulated)
    live, attack = (
        [trial for trial in trials if trial.score is not None and trial.sample.live is side] for side in (True, False)
    )
    charts = []
    if live and attack:
        scores = [one.gated_score for one in live], [one.gated_score for one in attack]
        charts.append(Chart("DET curve", det_plot({"": scores}, threshold)))
    if live or attack:
        charts.append(Chart("Scores", score_chart(live, attack, threshold)))
    # Without decisions there are no errors, but the scores furthest on the wrong side are still worth a look.
    errors = [trial for trial in trials if trial.is_error or not summary.decided]
    lists = []
    for side, names in (
        (False, ("Spoofs that got in", "Spoofs with the highest scores")),
        (True, ("Live captures that did not get in", "Live captures with the lowest scores")),
    ):
        own = sorted((t for t in errors if t.sample.live is side), key=lambda t: t.score or 0.0, reverse=not side)
        if summary.live if side else summary.attacks:
            lists.append({"title": names[not summary.decided], "total": len(own), "worst": own[:_WORST]})
    return {
        "name": f"{sensor.id} (simulated)" if sensor.simulated else sensor.id,
        "sensor": sensor,
        "summary": summary,
        "counts": text.counts(summary) + ("." if threshold is None else f", at a threshold of {threshold:.6g}."),
        "caveats": text.caveats(summary),
        "tables": [text.reader_table(summary, "Error rates"), text.material_table(summary, "By material")],
        "charts": charts,
        "errors": lists,
    }


def _thumbnail(path: Path, sensor: Sensor) -> bytes:
    try:
        image = Image.fromarray(read_capture(path, sensor).pixels)
    except ImageError:  # The file went away after it was scored. Its row still names it.
        return b""
    image.thumbnail(_THUMBNAIL)
    image.save(data := io.BytesIO(), "PNG")
    return data.getvalue()
