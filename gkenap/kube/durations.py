"""Durations as users write them and as kubectl shows them."""

import re

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse_duration(text: str) -> int:
    """The seconds in `90s`, `1h30m` or `7d`. A bare number is refused, since its unit is anyone's guess."""
    compact = text.strip().lower().replace(" ", "")
    if not re.fullmatch(r"(\d{1,9}[dhms])+", compact):
        raise ValueError("is not a duration: give a unit, as in 90s, 45m, 1h30m or 7d")
    seconds = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"(\d+)([dhms])", compact))
    if not 0 < seconds < 2**31:
        raise ValueError("must be between 1s and 24000d")
    return seconds


def exact_duration(seconds: int) -> str:
    """A duration as `parse_duration` reads it, such as `6d23h30m`."""
    text = ""
    for unit, size in _SECONDS.items():
        count, seconds = divmod(seconds, size)
        text += f"{count}{unit}" if count else ""
    return text


def describe_duration(seconds: float) -> str:
    """A duration in its largest whole unit, as kubectl shows ages."""
    unit, size = next(((unit, size) for unit, size in _SECONDS.items() if seconds >= 2 * size), ("s", 1))
    return f"{int(max(seconds, 0) // size)}{unit}"
