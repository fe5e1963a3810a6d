"""Pods that were stopped from outside, and whether that came before any crash."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from gkenap.diagnosis.fields import condition, message, quote
from gkenap.diagnosis.nodes import unreachable
from gkenap.diagnosis.pods import is_live, node_of, phase, statuses
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube.fields import NEVER, Json, text, when

How = Literal["rejected", "evicted", "lost"]

_REJECTIONS = re.compile(r"UnexpectedAdmissionError|NodeAffinity|OutOf|\w*: Pod was rejected")
# A rank's peers can crash on missing it before its own end is recorded.
_LAG = timedelta(minutes=1)
# Kubernetes waits over five minutes before it gives up on the Pods of a silent node.
_LAG_OF_DELETION = timedelta(minutes=7)


@dataclass(frozen=True)
class Stop:
    pod: Json
    how: How
    evidence: str
    earliest: datetime
    """When it may have begun, which is before any crash if no time was recorded."""


def first_stop(s: Snapshot, how: How) -> Stop | None:
    """The stop that the trouble began with, if it is of this kind."""
    stops = [stop for pod in s.pods if (stop := _stop(s, pod))] if s.state != "Queued" else []
    if not stops or (first := min(stops, key=lambda stop: stop.earliest)).how != how:
        return None
    return None if any(NEVER < end.time < first.earliest and end.pod is not first.pod for end in s.exits) else first


def _stop(s: Snapshot, pod: Json) -> Stop | None:
    if is_live(pod) and (silence := unreachable(s.evidence.find("Node", node_of(pod)))):
        return Stop(pod, "lost", quote(silence), when(silence, "lastTransitionTime") - _LAG)
    if phase(pod) != "Failed":
        return None
    status, disruption = pod["status"], condition(pod, "DisruptionTarget")
    if _REJECTIONS.match(quote(status)):
        return Stop(pod, "rejected", quote(status), NEVER)
    times = [when(disruption, "lastTransitionTime")]
    times += [when(one, "state", "terminated", "finishedAt") for one in statuses(pod) if not disruption]
    earliest = max(times) - (_LAG_OF_DELETION if text(disruption, "reason").startswith("DeletionBy") else _LAG)
    if text(status, "reason") == "Evicted":
        return Stop(pod, "evicted", message(status), earliest)
    return Stop(pod, "lost", quote(disruption), earliest) if disruption else None
