"""A few words on why a job waits or failed, for `list` and `wait`."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.fields import name_of, namespace_of, uid_of
from gkenap.diagnosis.judge import findings
from gkenap.diagnosis.pods import phase
from gkenap.diagnosis.registry import VERDICTS
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube.fields import Json
from gkenap.kube.jobsets import JobSet, State
from gkenap.kube.pods import Pod


def event_key(event: Json) -> str:
    """The UID of what it is about. Jobs are not read for a list, so theirs go by name."""
    about = event["involvedObject"]
    return f"{about['namespace']}/{about['name']}" if about.get("kind") == "Job" else str(about.get("uid", ""))


def short_reason(
    state: State, jobset: Json, workload: Json | None, pods: Sequence[Json], events: Mapping[str, Sequence[Json]]
) -> str:
    """By the rules of `inspect`, on less evidence. `events` are grouped by `event_key`."""
    if state in ("Running", "Succeeded"):
        return ""
    own = [{"kind": "Pod", **pod} for pod in JobSet(jobset).current_pods(map(Pod, pods))]
    subject = {"kind": "JobSet", **jobset}
    keys = [uid_of(subject), *(uid_of(pod) for pod in own if phase(pod) == "Pending")]
    if state == "Pending" and len(own) < JobSet(jobset).expected_pods:
        prefix = f"{namespace_of(subject)}/{name_of(subject)}"
        groups = jobset["spec"].get("replicatedJobs", [])
        keys += [f"{prefix}-{group['name']}-{index}" for group in groups for index in range(group.get("replicas", 1))]
    related = [event for key in keys for event in events.get(key, ())]
    evidence = Evidence(_now(), [{"kind": "Event", **event} for event in related], {"Workload"})
    return next(findings(Snapshot(evidence, state, subject, dict(workload or {}), own), VERDICTS)).short


def _now() -> datetime:
    return datetime.now(UTC)
