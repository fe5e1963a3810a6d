from collections import defaultdict

import pytest

from gkenap.diagnosis.reasons import event_key, short_reason
from gkenap.kube.workloads import Workload
from tests.unit.diagnosis import builders as b
from tests.unit.diagnosis.builders import jobset, queued, waiting
from tests.unit.diagnosis.job_cases import BUSY, BY_RULE, CRASHED, PREEMPTED, STOCKOUT, TOO_BIG, fatal

CASES = {
    "running": ([jobset(), b.placed()], ""),
    "no workload": ([jobset(suspend=True)], "no Workload yet"),
    "busy": (queued(BUSY), "waiting for quota"),
    "too big": (queued(TOO_BIG.format("l4")), "larger than its queue's whole quota"),
    "preempted": (queued(BUSY, PREEMPTED), "preempted, waiting for quota"),
    "no Pods yet": ([jobset()], "waiting for its Pods"),
    "refused": ([jobset(), b.refused("exceeded quota")], "its Pods were refused"),
    "another job's Pods refused": ([jobset(), b.refused("no", name="train-2-workers-0")], "waiting for its Pods"),
    "nothing said": ([jobset(), waiting(), b.declined("1 Insufficient cpu")], "waiting for nodes"),
    "a class that was not read": ([jobset(), waiting(b.IN_CLASS), b.declined()], "waiting for nodes"),
    "stockout": ([jobset(), waiting(), STOCKOUT], "Google is out of stock"),
    "a stockout on another rank": (
        [jobset(pods=2), waiting(), waiting(rank=1), b.failed_scale_up("GCE out of resources", name="train-1")],
        "Google is out of stock",
    ),
    "after a stockout": ([jobset(), waiting(), STOCKOUT, b.triggered()], "a node is on its way"),
    "crash": ([jobset(CRASHED), b.exited(3, rank=1)], "rank 1 exited with 3"),
    "time limit": ([jobset(BY_RULE, failurePolicy=fatal("DeadlineExceeded"))], "time limit reached"),
    "failed, and its Pods are gone": ([jobset(CRASHED)], "reason not known"),
}


@pytest.mark.parametrize(("objects", "reason"), CASES.values(), ids=CASES)
def test_short_reason(objects, reason, monkeypatch):
    monkeypatch.setattr("gkenap.diagnosis.reasons._now", lambda: b.NOW)
    evidence, events = b.world(objects), defaultdict(list)
    for event in evidence.events:
        events[event_key(event)].append(event)
    job, workload, pods = evidence.all("JobSet")[0], next(iter(evidence.workloads), Workload()), evidence.pods
    assert short_reason(job.state(workload, pods), job, workload, pods, events) == reason
