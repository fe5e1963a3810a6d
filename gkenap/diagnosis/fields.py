"""Reads fields out of evidence. Saved files can hold anything anywhere, so a wrong type reads as absent."""

from collections.abc import Iterable
from datetime import datetime

from gkenap.errors import first_few
from gkenap.kube.fields import NEVER, Json, mapping, mappings_at, number, text, when
from gkenap.kube.resources import Resources


def amounts(data: object, *path: str) -> Resources:
    return Resources.read(mapping(data, *path))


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
    return next(iter(mappings_at(body, "metadata", "ownerReferences")), {})


def condition(body: object, kind: str, status: str = "True") -> Json:
    """The condition of that type, if it has that status."""
    found = mappings_at(body, "status", "conditions")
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
