"""Which captures teach the live-or-spoof loss."""

from collections.abc import Sequence

from fpad_sdk.datasets.sample import Sample


def labelled(samples: Sequence[Sample], domains: Sequence[Sample] = (), *, imitated: bool = False) -> list[bool]:
    """Whether each of `samples`, and then each of `domains`, is trained on with its label.

    A reader's live captures with no spoofs to set against them would teach "this reader means live".
    """
    with_spoofs = {sample.sensor for sample in samples if not sample.live}
    return [imitated or sample.sensor in with_spoofs for sample in samples] + [False] * len(domains)
