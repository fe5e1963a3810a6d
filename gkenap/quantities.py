"""Kubernetes quantities and durations, to and from whole numbers."""

import re
from collections.abc import Mapping
from fractions import Fraction
from math import ceil
from typing import Any

Resources = dict[str, int]
"""Amounts by Kubernetes resource name: `cpu` in millicores, `memory` in MiB, anything else as a count."""

_SUFFIXES = {
    "": Fraction(1),
    **{suffix: Fraction(1, 1000**power) for power, suffix in enumerate("mun", 1)},
    **{suffix: Fraction(1000**power) for power, suffix in enumerate("kMGTPE", 1)},
    **{f"{suffix}i": Fraction(1024**power) for power, suffix in enumerate("KMGTPE", 1)},
}
_SCALE = {"cpu": Fraction(1000), "memory": Fraction(1, 2**20)}
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse_amount(resource: str, quantity: object) -> int:
    """A quantity such as `500m` or `4Gi`, in the unit that `Resources` uses, rounded up."""
    match = re.fullmatch(r"\+?((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)([a-zA-Z]*)", str(quantity).strip())
    if not match or match[2] not in _SUFFIXES:
        raise ValueError(f"{quantity!r} is not a quantity, such as 2, 500m or 16Gi")
    return ceil(Fraction(match[1]) * _SUFFIXES[match[2]] * _SCALE.get(resource, 1))


def parse_resources(quantities: Mapping[str, Any] | None) -> Resources:
    return {resource: parse_amount(resource, quantity) for resource, quantity in (quantities or {}).items()}


def to_quantity(resource: str, amount: int) -> str:
    """In the form that the API server stores, so that a refresh finds no difference."""
    if resource == "cpu" and amount % 1000:
        return f"{amount}m"
    value, base, suffixes = amount // 1000 if resource == "cpu" else amount, 1000, ["", "k", "M", "G"]
    if resource == "memory" and amount:
        base, suffixes = 1024, ["Mi", "Gi", "Ti", "Pi"]
    while value and value % base == 0 and len(suffixes) > 1:
        value, suffixes = value // base, suffixes[1:]
    return f"{value}{suffixes[0]}"


def to_quantities(resources: Resources) -> dict[str, str]:
    return {resource: to_quantity(resource, amount) for resource, amount in resources.items()}


def describe_amount(resource: str, amount: int) -> str:
    """For people: `3.92 CPUs`, `13 GiB`, `8 nvidia.com/gpu`."""
    if resource == "cpu":
        return f"{round(amount / 1000, 2):.10g} CPUs"
    if resource == "memory":
        return f"{round(amount / 1024, 1):.10g} GiB"
    return f"{amount} {resource}"


def parse_duration(text: str) -> int:
    """Seconds in `90s`, `1h30m` or `7d`. A bare number is refused, since its unit is anyone's guess."""
    compact = text.strip().lower().replace(" ", "")
    if not re.fullmatch(r"(\d{1,9}[dhms])+", compact):
        raise ValueError("is not a duration: give a unit, as in 90s, 45m, 1h30m or 7d")
    seconds = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"(\d+)([dhms])", compact))
    if not 0 < seconds < 2**31:
        raise ValueError("must be between 1s and 24000d")
    return seconds


def exact_duration(seconds: int) -> str:
    """As `parse_duration` reads it: `6d23h30m`."""
    text = ""
    for unit, size in _SECONDS.items():
        count, seconds = divmod(seconds, size)
        text += f"{count}{unit}" if count else ""
    return text


def describe_duration(seconds: float) -> str:
    """The largest whole unit, as kubectl shows ages."""
    unit, size = next(((unit, size) for unit, size in _SECONDS.items() if seconds >= 2 * size), ("s", 1))
    return f"{int(max(seconds, 0) // size)}{unit}"
