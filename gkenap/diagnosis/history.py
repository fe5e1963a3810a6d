"""What happened to a job, and what it really ran on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from gkenap.diagnosis.fields import condition, created, event_time, label, message
from gkenap.diagnosis.pods import node_of, rank, statuses
from gkenap.diagnosis.rules.kueue import flavors_held
from gkenap.diagnosis.rules.notes import PRIORITY_INDEX
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.fields import NEVER, Json, text, when

_MOST_MOMENTS = 30
_RESTARTS = ("RestartJobSetFailurePolicyAction", "RestartJobSetAndIgnoreMaxRestartsFailurePolicyAction")


@dataclass(frozen=True)
class Moment:
    time: str
    what: str


@dataclass(frozen=True)
class Capacity:
    nodes: int
    machine_type: str
    """Empty, like the fields after it, for nodes that are gone or could not be read."""
    capacity: str
    zone: str
    class_priority: str


def timeline_of(s: Snapshot) -> list[Moment]:
    moments = sorted(dict.fromkeys(one for one in _moments(s) if one[0] != NEVER), key=lambda one: one[0])
    if len(moments) > _MOST_MOMENTS:
        moments[1 : 1 - _MOST_MOMENTS] = []
    return [Moment(f"{time:%Y-%m-%dT%H:%M:%SZ}", what) for time, what in moments]


def _moments(s: Snapshot) -> Iterator[tuple[datetime, str]]:
    yield created(s.subject), "created"
    yield created(s.workload), f"queued in {s.queue}"
    flavors = ", ".join(sorted(flavors_held(s.workload)))
    yield _since(s.workload, "QuotaReserved"), "got its quota" + (f" of {flavors}" if flavors else "")
    yield _since(s.workload, "Evicted"), f"evicted: {text(s.eviction, 'reason')}"
    for event in s.events(s.workload, "Preempted"):
        yield event_time(event), "preempted"
    for event in s.events(s.jobset, *_RESTARTS):
        yield event_time(event), "restarted after a crash" if event["reason"] == _RESTARTS[0] else "restarted, for free"
    for event in (one for pod in s.pods for one in s.events(pod, "TriggeredScaleUp", "FailedScaleUp")):
        failure = message(event).partition("failed: ")[2].partition(". Pod")[0]
        yield event_time(event), f"scale-up failed: {failure}" if failure else "a node was requested"
    scheduled = [time for pod in s.pods if (time := _since(pod, "PodScheduled")) != NEVER]
    yield max(scheduled, default=NEVER), f"{len(scheduled)} of {s.expected} Pods had a node"
    started = [time for pod in s.pods if (time := _started(pod)) != NEVER]
    yield max(started, default=NEVER), f"{len(started)} of {s.expected} Pods had started"
    for end in s.exits[:3]:
        yield end.time, f"{rank(end.pod)} exited with {end.code}"
    yield _since(s.jobset, "Completed"), "succeeded"
    yield _since(s.jobset, "Failed"), "failed"


def _since(body: Json, kind: str) -> datetime:
    return when(condition(body, kind), "lastTransitionTime")


def _started(pod: Json) -> datetime:
    times = (
        when(status, "state", state, "startedAt") for status in statuses(pod) for state in ("running", "terminated")
    )
    return max(times, default=NEVER)


def capacity_of(s: Snapshot) -> list[Capacity]:
    names = dict.fromkeys(filter(None, map(node_of, s.pods)))
    kinds = Counter(_kind(s.evidence.find("Node", name)) for name in names)
    return [Capacity(count, *kind) for kind, count in kinds.items()]


def _kind(node: Json) -> tuple[str, str, str, str]:
    if label(node, labels.SPOT) == "true" or label(node, labels.PROVISIONING) in ("spot", "preemptible"):
        capacity = "spot"
    elif label(node, labels.FLEX_START) == "true":
        capacity = "flex-start"
    elif reservation := label(node, labels.RESERVATION):
        capacity = f"reservation {reservation}"
    else:
        capacity = "on-demand" if label(node, labels.NODE_POOL) else ""
    priority = text(node, "metadata", "annotations", PRIORITY_INDEX)
    return label(node, labels.INSTANCE_TYPE), capacity, label(node, "topology.kubernetes.io/zone"), priority
