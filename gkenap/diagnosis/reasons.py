"""A few words on why a job waits or failed, for `list` and `wait`."""

from collections.abc import Mapping, Sequence

from gkenap.jobs.status import Json, State, condition


def short_reason(
    state: State, jobset: Json, workload: Json | None, pods: Sequence[Json], events: Mapping[str, Sequence[Json]]
) -> str:
    """`events` are the namespace's, by the UID of the object that they are about."""
    if state == "Failed":
        return str(condition(jobset, "Failed").get("message", ""))
    return {"Queued": "waiting for quota", "Pending": "waiting for nodes"}.get(state, "")
