"""Reads fields out of evidence. Saved files can hold anything anywhere, so a wrong type reads as absent."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from gkenap.errors import first_few
from gkenap.install.objects import Json, dig, each, strings
from gkenap.quantities import Resources, parse_amount

__all__ = ["Json", "dig", "each", "strings"]

NEVER = datetime.fromtimestamp(0, UTC)


def text(data: object, *path: str) -> str:
    found = dig(data, *path)
    return str(found) if isinstance(found, str | int | float) else ""


def number(data: object, *path: str) -> int:
    """Google's APIs write 64-bit numbers as strings."""
    try:
        return int(float(text(data, *path)))
    except (ValueError, OverflowError):
        return 0


def mapping(data: object, *path: str) -> Json:
    found = dig(data, *path)
    return found if isinstance(found, dict) else {}


def amounts(data: object, *path: str) -> Resources:
    found = {}
    for resource, quantity in mapping(data, *path).items():
        with suppress(ValueError):
            found[resource] = parse_amount(resource, quantity)
    return found


def when(data: object, *path: str) -> datetime:
    """From RFC 3339, or from the Unix seconds of the autoscaler's log."""
    value = text(data, *path)
    try:
        time = datetime.fromtimestamp(int(value), UTC) if value.isdigit() else datetime.fromisoformat(value)
        return max(NEVER, time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC))
    except (ValueError, OverflowError, OSError):
        return NEVER


def name_of(body: object) -> str:
    return text(body, "metadata", "name")


def namespace_of(body: object) -> str:
    return text(body, "metadata", "namespace")


def uid_of(body: object) -> str:
    return text(body, "metadata", "uid")


def label(body: object, key: str) -> str:
    return text(body, "metadata", "labels", key)


def created(body: object) -> datetime:
    return when(body, "metadata", "creationTimestamp")


def owner(body: object) -> Json:
    return next(iter(each(body, "metadata", "ownerReferences")), {})


def condition(body: object, kind: str, status: str = "True") -> Json:
    """The condition of that type, if it has that status."""
    found = each(body, "status", "conditions")
    return next((one for one in found if one.get("type") == kind and text(one, "status") == status), {})


def message(data: object) -> str:
    return " ".join((text(data, "message") or text(data, "note")).split())


def event_subject(event: Json) -> Json:
    return mapping(event, "involvedObject") or mapping(event, "regarding")


def event_time(event: Json) -> datetime:
    """When it last happened. Each generation of the events API has a field of its own for that."""
    recorded = (when(event, field) for field in ("lastTimestamp", "eventTime", "deprecatedLastTimestamp"))
    latest = max(when(event, "series", "lastObservedTime"), *recorded)
    return created(event) if latest == NEVER else latest


def in_order(events: Iterable[Json]) -> list[Json]:
    # Times are whole seconds, and an attempt and its failure can share one.
    return sorted(events, key=lambda event: (event_time(event), number(event, "metadata", "resourceVersion")))


def quote(event: Json) -> str:
    return f"{text(event, 'reason')}: {message(event)}"


def some(names: Iterable[str], most: int = 5) -> str:
    found = list(names)
    return first_few(found, most)
