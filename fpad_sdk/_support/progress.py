"""A progress bar for a pass over a data set."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import track


def tracked[T](items: Iterable[T], label: str, total: int, show: bool) -> Iterable[T]:
    """The same items, with a progress bar on standard error if that is a terminal."""
    if not show or not total:
        return items
    console = Console(stderr=True)
    return track(items, label, total=total, console=console, transient=True, disable=not console.is_terminal)
