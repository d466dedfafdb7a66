"""The scores of an evaluation, as bob.pad.base reads them."""

import csv
import io
from collections.abc import Iterable

from fpad_sdk._support.outputs import SCORES, OutputPath, write_output
from fpad_sdk._support.text import as_text
from fpad_sdk.evaluation.trials import Trial


def write_scores(path: OutputPath, trials: Iterable[Trial]) -> None:
    """Write the CSV that bob.pad.base reads. Higher is bona fide.

    bob knows only a threshold, and drops rows with NaN. So a capture that a gate stopped, or that got no score, is
    written as 0, which no threshold passes, and bob's rates come out as ours.
    """
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow(["claimed_id", "test_label", "is_bonafide", "attack_type", "score"])
    for trial in trials:
        sample = trial.sample
        claimed, label = as_text(sample.subject or sample.finger or "unknown"), as_text(str(sample.path))
        rows.writerow([claimed, label, sample.live, as_text(trial.material), trial.gated_score])
    write_output(path, SCORES, text.getvalue())
