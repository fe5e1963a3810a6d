"""The recorder and topology-aware scheduling."""

from datetime import UTC, datetime

import pytest

from gkenap.kube import labels
from gkenap.kube.endings import pod_ending
from gkenap.kube.jobsets import JobSet
from gkenap.kube.pods import Pod
from gkenap.kube.topology import NODE_GONE, REQUIRED
from gkenap.kube.workloads import Workload
from gkenap.recorder.topology_requests import asks_in_vain, without_request

NO_TOPOLOGY = 'couldn\'t assign flavors to pod set workers: Flavor "warm" does not support TopologyAwareScheduling'


@pytest.mark.parametrize(
    ("annotations", "said", "expected"),
    [
        ({labels.HARDWARE: "2x"}, NO_TOPOLOGY, True),
        ({}, NO_TOPOLOGY, False),
        ({labels.HARDWARE: "2x"}, f"{NO_TOPOLOGY}, insufficient unused quota for cpu in flavor placed", False),
    ],
)
def test_only_a_helpers_job_with_no_other_way_in_is_freed(annotations, said, expected):
    workload = Workload(status={"conditions": [{"type": "QuotaReserved", "status": "False", "message": said}]})
    assert asks_in_vain(JobSet(metadata={"annotations": annotations}), workload) == expected


def test_the_request_comes_off_once():
    template = {"metadata": {"annotations": {REQUIRED: labels.ZONE, "other": "kept"}}, "spec": {"containers": []}}
    pods = {"count": 2, "topologyRequest": {"required": labels.ZONE, "subGroupCount": 1}, "template": template}
    patch = without_request({"metadata": {"resourceVersion": "7"}, "spec": {"podSets": [pods]}})
    freed = template | {"metadata": {"annotations": {"other": "kept"}}}
    assert patch["spec"]["podSets"] == [{"count": 2, "topologyRequest": {"subGroupCount": 1}, "template": freed}]
    assert not without_request(patch)


def test_a_pod_that_kueue_failed_lost_its_node():
    pod = Pod(status={"phase": "Failed", "conditions": [{"type": NODE_GONE, "status": "True"}]})
    assert pod_ending(pod, None, datetime.now(UTC)).cause == "node-lost"
