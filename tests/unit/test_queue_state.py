"""Which queues take a job. The reasons are those of Kueue 0.17."""

import pytest

from gkenap.jobs.queue_state import why_closed


def queue(status=None, reason="", message=""):
    conditions = [{"type": "Active", "status": status, "reason": reason, "message": message}] if status else []
    return {"spec": {"clusterQueue": "gpus"}, "status": {"conditions": conditions}}


WAITING = queue("False", "ClusterQueueIsInactive", "Can't submit")
CASES = {
    "ready": (queue("True", "Ready"), None, ""),
    "new": (queue(), None, ""),
    "missing": (None, None, "does not exist, so the Profile is out of date"),
    "stopped": (
        queue("False", "Stopped", "LocalQueue is stopped"),
        queue("True"),
        "is not active: LocalQueue is stopped",
    ),
    "its ClusterQueue is new": (WAITING, queue(), ""),
    "its ClusterQueue has just become active": (WAITING, queue("True"), ""),
    "its ClusterQueue is broken": (WAITING, queue("False", "FlavorNotFound", "no l4"), "is not active: no l4"),
    "its ClusterQueue cannot be seen": (WAITING, None, "is not active: Can't submit"),
}


@pytest.mark.parametrize(("local", "behind", "why"), CASES.values(), ids=CASES)
def test_only_a_queue_that_would_hold_the_job_is_closed(local, behind, why):
    assert why_closed(local, {"gpus": behind}.get) == why
