"""A few words on why a job waits or failed, for `list` and `wait`."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.fields import uid_of
from gkenap.diagnosis.judge import findings
from gkenap.diagnosis.registry import VERDICTS
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.jobs.status import Json, State, current_pods, expected_pods


def short_reason(
    state: State, jobset: Json, workload: Json | None, pods: Sequence[Json], events: Mapping[str, Sequence[Json]]
) -> str:
    """By the rules of `inspect`, on less evidence. `events` are by the UID of the object that they are about."""
    if state in ("Running", "Succeeded"):
        return ""
    own = [{"kind": "Pod", **pod} for pod in current_pods(jobset, pods)]
    subject = {"kind": "JobSet", **jobset}
    related = [event for body in (subject, *own) for event in events.get(uid_of(body), ())]
    if state == "Pending" and len(own) < expected_pods(jobset):
        # A refusal is recorded on the Job, whose UID is not at hand.
        prefix = f"{jobset['metadata']['name']}-"
        related += [
            event
            for group in events.values()
            if group and (about := group[0]["involvedObject"]).get("kind") == "Job" and about["name"].startswith(prefix)
            for event in group
        ]
    evidence = Evidence(datetime.now(UTC), [{"kind": "Event", **event} for event in related], {"Workload"})
    return next(findings(Snapshot(evidence, state, subject, dict(workload or {}), own), VERDICTS)).short
