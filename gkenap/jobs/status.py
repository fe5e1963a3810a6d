"""A job's status, as `list`, `status` and `wait` give it."""

from collections.abc import Sequence
from dataclasses import dataclass

from gkenap.kube import labels
from gkenap.kube.fields import text
from gkenap.kube.jobsets import JobSet, State
from gkenap.kube.pods import Pod
from gkenap.kube.workloads import Workload


@dataclass(frozen=True)
class JobStatus:
    """How far a job has come."""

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


def job_status(jobset: JobSet, workload: Workload, pods: Sequence[Pod], team: str) -> JobStatus:
    """The job's status, with no reason yet. The Workload is empty if the job has none."""
    return JobStatus(
        name=jobset.name,
        team=team,
        namespace=jobset.namespace,
        state=jobset.state(workload, pods),
        reason="",
        hardware=jobset.annotation(labels.HARDWARE),
        created=text(jobset, "metadata", "creationTimestamp"),
        pods=jobset.expected_pods,
        pods_running=sum(pod.phase == "Running" for pod in jobset.current_pods(pods)),
        restarts=jobset.crashes,
        preemptions=jobset.preemptions(workload),
    )
