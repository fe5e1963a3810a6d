"""What happened to a job, and what it really ran on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from gkenap.diagnosis.pods import rank
from gkenap.diagnosis.rules.notes import PRIORITY_INDEX
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.fields import NEVER, when
from gkenap.kube.nodes import Node
from gkenap.kube.objects import KubeObject
from gkenap.kube.pods import Pod

_MOST_MOMENTS = 30
_RESTARTS = ("RestartJobSetFailurePolicyAction", "RestartJobSetAndIgnoreMaxRestartsFailurePolicyAction")


@dataclass(frozen=True)
class Moment:
    """One line of a job's timeline."""

    time: str
    what: str


@dataclass(frozen=True)
class NodeTally:
    """How many of a job's nodes are of one machine type, capacity, zone and class priority."""

    nodes: int
    machine_type: str
    """Empty, like the fields after it, for nodes that are gone or could not be read."""
    capacity: str
    zone: str
    class_priority: str


def timeline_of(s: Snapshot) -> list[Moment]:
    """The job's timeline, the oldest first. A long one keeps its first moment and its latest ones."""
    moments = sorted(dict.fromkeys(one for one in _moments(s) if one[0] != NEVER), key=lambda one: one[0])
    if len(moments) > _MOST_MOMENTS:
        moments = [moments[0], *moments[-(_MOST_MOMENTS - 1) :]]
    return [Moment(f"{time:%Y-%m-%dT%H:%M:%SZ}", what) for time, what in moments]


def _moments(s: Snapshot) -> Iterator[tuple[datetime, str]]:
    yield s.subject.created, "created"
    yield s.workload.created, f"queued in {s.queue}"
    flavors = ", ".join(sorted(s.workload.flavors))
    yield _since(s.workload, "QuotaReserved"), "got its quota" + (f" of {flavors}" if flavors else "")
    yield _since(s.workload, "Evicted"), f"evicted: {s.eviction.reason}"
    for event in s.events(s.workload, "Preempted"):
        yield event.time, "preempted"
    for event in s.events(s.jobset, *_RESTARTS):
        yield event.time, "restarted after a crash" if event.reason == _RESTARTS[0] else "restarted, for free"
    for event in (one for pod in s.pods for one in s.events(pod, "TriggeredScaleUp", "FailedScaleUp")):
        failure = event.message.partition("failed: ")[2].partition(". Pod")[0]
        yield event.time, f"scale-up failed: {failure}" if failure else "a node was requested"
    scheduled = [time for pod in s.pods if (time := _since(pod, "PodScheduled")) != NEVER]
    yield max(scheduled, default=NEVER), f"{len(scheduled)} of {s.expected} Pods had a node"
    started = [time for pod in s.pods if (time := _started(pod)) != NEVER]
    yield max(started, default=NEVER), f"{len(started)} of {s.expected} Pods had started"
    for end in s.exits[:3]:
        yield end.time, f"{rank(end.pod)} exited with {end.code}"
    yield _since(s.jobset, "Completed"), "succeeded"
    yield _since(s.jobset, "Failed"), "failed"


def _since(body: KubeObject, kind: str) -> datetime:
    return body.condition(kind, "True").since


def _started(pod: Pod) -> datetime:
    times = (
        when(status, "state", state, "startedAt")
        for status in pod.container_statuses
        for state in ("running", "terminated")
    )
    return max(times, default=NEVER)


def capacity_of(s: Snapshot) -> list[NodeTally]:
    """The nodes that the job's Pods are on, counted by kind."""
    names = dict.fromkeys(pod.node_name for pod in s.pods if pod.node_name)
    kinds = Counter(_kind(s.evidence.node(name)) for name in names)
    return [NodeTally(count, *kind) for kind, count in kinds.items()]


def _kind(node: Node) -> tuple[str, str, str, str]:
    if node.label(labels.SPOT) == "true" or node.label(labels.PROVISIONING) in ("spot", "preemptible"):
        capacity = "spot"
    elif node.label(labels.FLEX_START) == "true":
        capacity = "flex-start"
    elif reservation := node.label(labels.RESERVATION):
        capacity = f"reservation {reservation}"
    else:
        capacity = "on-demand" if node.pool else ""
    priority = node.annotation(PRIORITY_INDEX)
    return node.label(labels.INSTANCE_TYPE), capacity, node.label(labels.ZONE), priority
