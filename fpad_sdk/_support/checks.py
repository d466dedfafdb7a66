"""Checks of arguments that many calls share."""

import numbers

from fpad_sdk.errors import SettingError


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """The value as a plain `int`. Raises `SettingError` for anything else, a bool included."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    limits = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    raise SettingError(f"`{name}` must be a whole number {limits}, not {value!r}.")
