"""An Event, in either generation of the events API."""

from collections.abc import Iterable
from datetime import datetime

from gkenap.kube.fields import NEVER, Json, mapping, number, text, when
from gkenap.kube.objects import KubeObject, Notice


class Event(KubeObject, Notice):
    """The view of an Event of `v1` or of `events.k8s.io/v1`."""

    @property
    def message(self) -> str:
        """The message, on one line. The newer API calls it `note`."""
        return super().message or " ".join(text(self, "note").split())

    @property
    def about(self) -> Json:
        """The reference to the object that it is about."""
        return mapping(self, "involvedObject") or mapping(self, "regarding")

    @property
    def time(self) -> datetime:
        """When it last happened. Each generation of the API has a field of its own for that."""
        recorded = (when(self, field) for field in ("lastTimestamp", "eventTime", "deprecatedLastTimestamp"))
        latest = max(when(self, "series", "lastObservedTime"), *recorded)
        return self.created if latest == NEVER else latest


def in_order(events: Iterable[Event]) -> list[Event]:
    """The events, the oldest first. Times are whole seconds, so the resource version settles a tie."""
    return sorted(events, key=lambda event: (event.time, number(event, "metadata", "resourceVersion")))
