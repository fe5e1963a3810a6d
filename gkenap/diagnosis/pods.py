"""A Pod's rank in its job, and how its containers ended."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from gkenap.kube import labels
from gkenap.kube.fields import Json, mapping, number, text, when
from gkenap.kube.pods import Pod

PULL_ERRORS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_SIGNALLED = (137, 143)
# The kubelet forgets a container's crashes once it has run for this long.
_RECOVERY = timedelta(minutes=10)


def rank(pod: Pod) -> str:
    """A Pod's name for people: `rank 3`, or its own name if it has no index."""
    index = pod.annotation(labels.COMPLETION_INDEX) or pod.label(labels.COMPLETION_INDEX)
    if not index:
        return f"Pod {pod.name}"
    several = number(pod, "metadata", "labels", "jobset.sigs.k8s.io/replicatedjob-replicas") > 1
    return f"rank {index}" + (f" of slice {pod.label(labels.JOB_INDEX)}" if several else "")


@dataclass(frozen=True)
class Exit:
    """A container's exit with an error."""

    pod: Pod
    container: str
    code: int
    reason: str
    time: datetime
    output: str


def _crash_looping(pod: Pod, status: Json, now: datetime) -> bool:
    """Whether a container keeps crashing, even if it is running between two crashes just now."""
    if text(status, "state", "waiting", "reason") == "CrashLoopBackOff":
        return True
    fresh = now - when(status, "state", "running", "startedAt") < _RECOVERY
    return fresh and number(status, "restartCount") > 1 and not pod.holds("Ready")


def bad_exits(pods: Iterable[Pod], now: datetime) -> list[Exit]:
    """The containers' exits with an error, the earliest first, unless stopped from outside or since recovered."""
    found = []
    for pod in pods:
        if pod.holds("DisruptionTarget") or pod.phase == "Succeeded":
            continue
        for status in pod.container_statuses:
            end = mapping(status, "lastState" if _crash_looping(pod, status, now) else "state", "terminated")
            if code := number(end, "exitCode"):
                time = when(end, "finishedAt")
                found.append(Exit(pod, text(status, "name"), code, text(end, "reason"), time, text(end, "message")))
    # Within one second, a rank that was killed is more likely a victim than the cause.
    return sorted(found, key=lambda end: (end.time, end.reason != "OOMKilled", end.code in _SIGNALLED, rank(end.pod)))
