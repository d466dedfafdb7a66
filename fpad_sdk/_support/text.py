"""Text for people: rates, and users' words in a CSV that a spreadsheet will open."""

_FORMULA_MARKS = ("=", "+", "-", "@")


def as_text(value: str) -> str:
    """The value, behind an apostrophe if a spreadsheet would take it for a formula. Not for numbers."""
    risky = value.startswith(("\t", "\r", "\n")) or value.lstrip().startswith(_FORMULA_MARKS)
    return f"'{value}" if risky else value


def percent(value: float) -> str:
    """A percentage, with enough digits that only no error reads as 0%, and only all as 100%."""
    for digits in range(1, 4):
        if not 0 < value < 1 or 0 < round(value * 100, digits) < 100:
            return f"{value:.{digits}%}"
    return "<0.001%" if value < 0.5 else ">99.999%"
