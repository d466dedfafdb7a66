"""The checks that need the pixels. They run before any training or scoring, so no work is lost to a bad file."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from attrs import evolve

from fpad_sdk._support.progress import tracked
from fpad_sdk._support.threads import in_order
from fpad_sdk.capture.read import read_capture
from fpad_sdk.datasets.faults import describe, refuse
from fpad_sdk.datasets.names import person_named
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.errors import DatasetError, ImageError
from fpad_sdk.sensor import Sensor


def verify(
    samples: Sequence[Sample],
    sensors: Mapping[str, Sensor],
    progress: bool = False,
    read: Iterable[Sample | str] | None = None,
) -> list[Sample]:
    """The samples with their digests. Pass every split, and select afterwards.

    Refuses unreadable images, one image with two labels, and an image or a person on both sides of the split.

    Args:
        read: Yields `digested` of each sample, for a caller that has worker processes. By default threads read them.
    """
    if unknown := sorted({sample.sensor for sample in samples if not sample.digest} - set(sensors)):
        raise DatasetError(f"The data has captures of the unknown reader '{unknown[0]}'. Pick readers with --sensor.")
    refuse(
        "The same subject is in the training split and in the test split",
        _clashes(samples, lambda sample: person_named(sample.subject), lambda sample: sample.split),
        "Keep all of a person's captures on one side. If these are different people, give them different names.",
    )
    read = read or in_order(lambda chunk: [digested(sample, sensors) for sample in chunk], samples, chunk=16)
    outcomes = list(tracked(read, "Checking images", len(samples), progress))
    refuse(
        "These images can't be read",
        [outcome for outcome in outcomes if isinstance(outcome, str)],
        "Replace them, or take them out of the data set.",
    )
    verified = [outcome for outcome in outcomes if isinstance(outcome, Sample)]
    refuse(
        "The same image is labelled both live and spoof",
        _clashes(verified, lambda sample: sample.digest, lambda sample: sample.live),
        "Take out the copy with the wrong label.",
    )
    refuse(
        "The same image is in the training split and in the test split",
        _clashes(verified, lambda sample: sample.digest, lambda sample: sample.split),
        "Take it out of one of them.",
    )
    return verified


def digested(sample: Sample, sensors: Mapping[str, Sensor]) -> Sample | str:
    """The sample with its digest, or what is wrong with it."""
    if sample.digest:
        return sample
    try:
        return evolve(sample, digest=read_capture(sample.path, sensors[sample.sensor]).digest())
    except ImageError as error:
        name = "" if str(sample.path) in str(error) else str(sample.path)
        return ": ".join(filter(None, [sample.origin, name, str(error)]))


def _clashes(samples: Sequence[Sample], key: Callable[[Sample], str], side: Callable[[Sample], object]) -> list[str]:
    """One pair of files for each key that is found on two sides."""
    first: dict[str, Sample] = {}
    clashes: dict[str, str] = {}
    for sample in samples:
        if (name := key(sample)) and side(sample) is not None and side(first.setdefault(name, sample)) != side(sample):
            who = "" if name == sample.digest else f"'{sample.subject}': "
            clashes.setdefault(name, f"{who}{describe(first[name])} and {describe(sample)}")
    return list(clashes.values())
