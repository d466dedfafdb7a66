"""One error for all of a data set's faults, so that they can be mended in one pass."""

from collections.abc import Sequence

from fpad_sdk.datasets.sample import Sample
from fpad_sdk.errors import DatasetError

_SHOWN = 20


def describe(sample: Sample) -> str:
    """A sample's file for a message, with its manifest row if it has one."""
    return f"{sample.path} ({sample.origin})" if sample.origin else str(sample.path)


def refuse(cause: str, faults: Sequence[str], cure: str) -> None:
    """Raise `DatasetError` if there are any faults."""
    if faults:
        lines = [*faults[:_SHOWN], *([f"and {len(faults) - _SHOWN:,} more"] if len(faults) > _SHOWN else [])]
        raise DatasetError("\n".join([f"{cause}:", *(f"  {line}" for line in lines), cure]))
