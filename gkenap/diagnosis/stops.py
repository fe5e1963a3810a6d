"""Pods that were stopped from outside, and whether that came before any crash."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube.fields import NEVER, when
from gkenap.kube.pods import Pod

How = Literal["rejected", "evicted", "lost"]

_REJECTIONS = re.compile(r"UnexpectedAdmissionError|NodeAffinity|OutOf|\w*: Pod was rejected")
# A rank's peers can crash on missing it before its own end is recorded.
_LAG = timedelta(minutes=1)
# Kubernetes waits over five minutes before it gives up on the Pods of a silent node.
_LAG_OF_DELETION = timedelta(minutes=7)


@dataclass(frozen=True)
class Stop:
    """A Pod that was stopped from outside: refused or evicted by its node, or lost with it."""

    pod: Pod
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


def _stop(s: Snapshot, pod: Pod) -> Stop | None:
    if pod.node_name and pod.is_live and (silence := s.evidence.node(pod.node_name).unreachable):
        return Stop(pod, "lost", silence.quote, silence.since - _LAG)
    if pod.phase != "Failed":
        return None
    status, disruption = pod.notice, pod.condition("DisruptionTarget", "True")
    if _REJECTIONS.match(status.quote):
        return Stop(pod, "rejected", status.quote, NEVER)
    times = [disruption.since]
    times += [when(one, "state", "terminated", "finishedAt") for one in pod.container_statuses if not disruption]
    earliest = max(times) - (_LAG_OF_DELETION if disruption.reason.startswith("DeletionBy") else _LAG)
    if status.reason == "Evicted":
        return Stop(pod, "evicted", status.message, earliest)
    return Stop(pod, "lost", disruption.quote, earliest) if disruption else None
