"""What a Pod asks for, and what became of its containers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from gkenap.diagnosis.fields import amounts, condition, label, name_of
from gkenap.kube import labels
from gkenap.kube.fields import Json, mapping, mappings_at, number, strings, text, when
from gkenap.kube.resources import Resources

PULL_ERRORS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_SIGNALLED = (137, 143)
# The kubelet forgets a container's crashes once it has run for this long.
_RECOVERY = timedelta(minutes=10)


def requests(pod: Json) -> Resources:
    """As the scheduler counts them: sidecars add to the containers, and other init containers only set a floor."""

    def of(container: Json) -> Counter[str]:
        return Counter(amounts(container, "resources", "limits") | amounts(container, "resources", "requests"))

    total, peak = Counter[str](), Counter[str]()
    for container in mappings_at(pod, "spec", "initContainers"):
        if container.get("restartPolicy") == "Always":
            total += of(container)
        else:
            peak |= total + of(container)
    for container in mappings_at(pod, "spec", "containers"):
        total += of(container)
    whole_pod = amounts(pod, "spec", "resources", "requests")
    return Resources(Counter({**(total | peak), **whole_pod}) + Counter(amounts(pod, "spec", "overhead")))


def required_terms(pod: Json) -> list[Json]:
    required = mapping(pod, "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return mappings_at(required, "nodeSelectorTerms")


def selector(pod: Json) -> dict[str, str]:
    """The labels that its node must have, from its selector and from affinity that leaves no choice."""
    terms = required_terms(pod)
    rules = mappings_at(terms[0], "matchExpressions") if len(terms) == 1 else []
    fixed = {
        text(rule, "key"): values[0]
        for rule in rules
        if rule.get("operator") == "In" and len(values := strings(rule, "values")) == 1
    }
    return fixed | {key: str(value) for key, value in mapping(pod, "spec", "nodeSelector").items()}


def tolerates(pod: Json, key: str, value: str, effect: str = "NoSchedule", *, by_name: bool = False) -> bool:
    """NAP takes a toleration as a wish only when it names the key, hence `by_name`."""
    return any(
        text(one, "key") in ((key,) if by_name else (key, ""))
        and text(one, "effect") in ("", effect)
        and (one.get("operator") == "Exists" or text(one, "value") == value)
        for one in mappings_at(pod, "spec", "tolerations")
    )


def phase(pod: Json) -> str:
    return text(pod, "status", "phase") or "Pending"


def node_of(pod: Json) -> str:
    return text(pod, "spec", "nodeName")


def is_live(pod: Json) -> bool:
    return phase(pod) not in ("Succeeded", "Failed")


def awaits_node(pod: Json) -> bool:
    return is_live(pod) and not node_of(pod) and not mappings_at(pod, "spec", "schedulingGates")


def statuses(pod: Json) -> list[Json]:
    return mappings_at(pod, "status", "initContainerStatuses") + mappings_at(pod, "status", "containerStatuses")


def rank(pod: Json) -> str:
    """`rank 3`, or the Pod's name if it has no index."""
    index = text(pod, "metadata", "annotations", labels.COMPLETION_INDEX) or label(pod, labels.COMPLETION_INDEX)
    if not index:
        return f"Pod {name_of(pod)}"
    several = number(pod, "metadata", "labels", "jobset.sigs.k8s.io/replicatedjob-replicas") > 1
    return f"rank {index}" + (f" of slice {label(pod, labels.JOB_INDEX)}" if several else "")


@dataclass(frozen=True)
class Exit:
    pod: Json
    container: str
    code: int
    reason: str
    time: datetime
    output: str


def _crash_looping(pod: Json, status: Json, now: datetime) -> bool:
    """Between two crashes it runs for a while."""
    if text(status, "state", "waiting", "reason") == "CrashLoopBackOff":
        return True
    fresh = now - when(status, "state", "running", "startedAt") < _RECOVERY
    return fresh and number(status, "restartCount") > 1 and not condition(pod, "Ready")


def bad_exits(pods: Iterable[Json], now: datetime) -> list[Exit]:
    """The earliest first, without containers that were stopped from outside or have since recovered."""
    found = []
    for pod in pods:
        if condition(pod, "DisruptionTarget") or phase(pod) == "Succeeded":
            continue
        for status in statuses(pod):
            end = mapping(status, "lastState" if _crash_looping(pod, status, now) else "state", "terminated")
            if code := number(end, "exitCode"):
                time = when(end, "finishedAt")
                found.append(Exit(pod, text(status, "name"), code, text(end, "reason"), time, text(end, "message")))
    # Within one second, a rank that was killed is more likely a victim than the cause.
    return sorted(found, key=lambda end: (end.time, end.reason != "OOMKilled", end.code in _SIGNALLED, rank(end.pod)))
