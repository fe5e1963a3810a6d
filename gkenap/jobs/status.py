"""A job's state, from its JobSet, Workload and Pods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gkenap import labels

Json = Mapping[str, Any]
State = Literal["Queued", "Pending", "Running", "Succeeded", "Failed"]
STATES: tuple[State, ...] = ("Queued", "Pending", "Running", "Succeeded", "Failed")


@dataclass(frozen=True)
class JobStatus:
    name: str
    team: str
    namespace: str
    state: State
    """Queued waits for quota. Pending has it, and waits for nodes or for its containers to start."""
    reason: str
    hardware: str
    created: str
    pods: int
    pods_running: int
    restarts: int
    """After a crash."""
    preemptions: int
    """Restarts after losing a node or the quota, which are free."""

    @property
    def finished(self) -> bool:
        return self.state in ("Succeeded", "Failed")


def condition(resource: Json | None, kind: str) -> Json:
    conditions = ((resource or {}).get("status") or {}).get("conditions") or []
    return next((each for each in conditions if each.get("type") == kind), {})


def holds(resource: Json | None, kind: str) -> bool:
    return condition(resource, kind).get("status") == "True"


def expected_pods(jobset: Json) -> int:
    jobs = jobset["spec"].get("replicatedJobs", [])
    return sum(job.get("replicas", 1) * job["template"].get("spec", {}).get("parallelism", 1) for job in jobs)


def current_pods(jobset: Json, pods: Sequence[Json]) -> list[Json]:
    """Without those of earlier attempts, or of an earlier job of the same name, which may still be going away."""
    attempt = str((jobset.get("status") or {}).get("restarts", 0))
    return [
        pod
        for pod in pods
        if pod["metadata"].get("labels", {}).get(labels.RESTART_ATTEMPT, attempt) == attempt
        and not pod["metadata"].get("deletionTimestamp")
    ]


def job_status(jobset: Json, workload: Json | None, pods: Sequence[Json], team: str) -> JobStatus:
    metadata, status = jobset["metadata"], jobset.get("status") or {}
    pods = current_pods(jobset, pods)
    phases = [pod.get("status", {}).get("phase") for pod in pods]
    started = sum(phase in ("Running", "Succeeded") for phase in phases)
    state: State
    if holds(jobset, "Completed"):
        state = "Succeeded"
    elif holds(jobset, "Failed") or _given_up(workload):
        state = "Failed"
    elif jobset["spec"].get("suspend"):
        state = "Queued"
    else:
        state = "Running" if started and started >= expected_pods(jobset) else "Pending"
    evictions = ((workload or {}).get("status") or {}).get("schedulingStats", {}).get("evictions", [])
    crashes = status.get("restartsCountTowardsMax", 0)
    return JobStatus(
        name=metadata["name"],
        team=team,
        namespace=metadata["namespace"],
        state=state,
        reason="",
        hardware=metadata.get("annotations", {}).get(labels.HARDWARE, ""),
        created=metadata.get("creationTimestamp", ""),
        pods=expected_pods(jobset),
        pods_running=phases.count("Running"),
        restarts=crashes,
        preemptions=status.get("restarts", 0)
        - crashes
        + sum(e["count"] for e in evictions if e["reason"] == "Preempted"),
    )


def _given_up(workload: Json | None) -> bool:
    """Kueue deactivates a Workload after too many requeues or a rejected check; its JobSet just stays suspended."""
    deactivated = (workload or {}).get("spec", {}).get("active") is False
    return deactivated and str(condition(workload, "Evicted").get("reason", "")).startswith("DeactivatedDueTo")
