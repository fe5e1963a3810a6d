"""A few words on why a job waits or failed, for `list` and `wait`."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.judge import findings
from gkenap.diagnosis.registry import VERDICTS
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube.events import Event
from gkenap.kube.fields import number, text
from gkenap.kube.jobsets import JobSet, State
from gkenap.kube.pods import Pod
from gkenap.kube.workloads import Workload


def event_key(event: Event) -> str:
    """The UID of the object that an event is about. Jobs are not read for a list, so a Job's key is its name."""
    about = event.about
    if about.get("kind") == "Job":
        return f"{text(about, 'namespace')}/{text(about, 'name')}"
    return text(about, "uid")


def short_reason(
    state: State, jobset: JobSet, workload: Workload, pods: Sequence[Pod], events: Mapping[str, Sequence[Event]]
) -> str:
    """The short form of the verdict that `inspect` gives on this much evidence. `events` are grouped by `event_key`."""
    if state in ("Running", "Succeeded"):
        return ""
    own = jobset.current_pods(pods)
    keys = [jobset.uid, *(pod.uid for pod in own if pod.phase == "Pending")]
    if state == "Pending" and len(own) < jobset.expected_pods:
        keys += [
            f"{jobset.namespace}/{jobset.name}-{text(group, 'name')}-{index}"
            for group in jobset.replicated_jobs
            for index in range(number(group, "replicas", default=1))
        ]
    evidence = Evidence(_now(), [event for key in keys for event in events.get(key, ())], {"Workload"})
    return next(findings(Snapshot(evidence, state, jobset, workload, own), VERDICTS)).short


def _now() -> datetime:
    return datetime.now(UTC)
