"""What a ClusterQueue can borrow in a tree of cohorts, and which flavor it then takes."""

import pytest

from gkenap.kube.assignment import FlavorAssigner
from gkenap.kube.pods import Pod, PodSet
from gkenap.kube.queues import QueueTree
from tests.objects import obj
from tests.queue_samples import API, GPU, group

# The root has 16, and two cohorts. Near has 4, and our queue with 1 and a sibling with 2. Far has a cousin with 8.
TREE = {
    "ours": ("ClusterQueue", "near", 1),
    "sibling": ("ClusterQueue", "near", 2),
    "near": ("Cohort", "root", 4),
    "cousin": ("ClusterQueue", "far", 8),
    "far": ("Cohort", "root", 0),
    "root": ("Cohort", "", 16),
    "stranger": ("ClusterQueue", "elsewhere", 32),
}


def holder(kind, name, parent, flavors, **spec):
    field = "parentName" if kind == "Cohort" else "cohortName"
    quotas = group(**{flavor: {GPU: quota} for flavor, quota in flavors.items()})
    return obj(API, kind, name, spec={field: parent, "resourceGroups": [quotas], **spec})


@pytest.mark.parametrize(
    ("limits", "most"),
    [
        ({}, 31),
        ({"ours": {"borrowingLimit": 0}}, 1),
        ({"ours": {"borrowingLimit": 5}}, 6),
        ({"ours": {"borrowingLimit": 99}}, 31),
        ({"ours": {"lendingLimit": 0}}, 31),
        ({"sibling": {"lendingLimit": 1}}, 30),
        ({"sibling": {"borrowingLimit": 0}}, 31),
        ({"cousin": {"lendingLimit": 0}}, 23),
        ({"far": {"lendingLimit": 3}}, 26),
        ({"far": {"lendingLimit": 3}, "cousin": {"lendingLimit": 2}}, 25),
        ({"near": {"borrowingLimit": 0}}, 7),
        ({"near": {"borrowingLimit": 3}}, 10),
        ({"near": {"lendingLimit": 0}}, 31),
        ({"near": {"borrowingLimit": 3}, "sibling": {"lendingLimit": 0}}, 8),
        ({"near": {"borrowingLimit": 3}, "ours": {"lendingLimit": 0}}, 10),
    ],
    ids=str,
)
def test_the_most_that_a_queue_can_have(limits, most):
    tree = QueueTree(
        holder(kind, name, parent, {"l4": {"nominalQuota": nominal, **limits.get(name, {})}})
        for name, (kind, parent, nominal) in TREE.items()
    )
    quota = tree.quotas("ours")["l4"]
    assert (quota.guaranteed, quota.maximum) == ({GPU: 1}, {GPU: most})


@pytest.mark.parametrize(
    ("when_can_borrow", "counts", "flavors"),
    [
        ("MayStopSearch", [1], ["distant"]),
        ("TryNextFlavor", [1], ["own"]),
        ("TryNextFlavor", [2], ["close"]),
        ("TryNextFlavor", [3], ["distant"]),
        ("TryNextFlavor", [1, 1, 2], ["own", "close", "distant"]),
        ("TryNextFlavor", [5], []),
    ],
)
def test_a_queue_that_avoids_borrowing_takes_the_nearest_quota(when_can_borrow, counts, flavors):
    fungibility = {"whenCanBorrow": when_can_borrow}
    tree = QueueTree(
        [
            holder("ClusterQueue", "ours", "near", {"distant": 0, "close": 0, "own": 1}, flavorFungibility=fungibility),
            holder("Cohort", "near", "root", {"close": 2}),
            holder("Cohort", "root", "", {"distant": 4}),
        ]
    )
    assigner = FlavorAssigner(tree.quotas("ours"), avoids_borrowing=tree.cluster_queues["ours"].avoids_borrowing)
    pod = Pod(spec={"containers": [{"resources": {"limits": {GPU: "1"}}}]})
    assert assigner.assign(PodSet(count, pod) for count in counts).flavors == flavors


@pytest.mark.parametrize("field", ["parent", "parentName"])
def test_a_cohorts_parent_is_read_in_each_api_version(field):
    objects = [holder("ClusterQueue", "ours", "near", {"l4": 1}), holder("Cohort", "root", "", {"l4": 2})]
    assert QueueTree([*objects, obj(API, "Cohort", "near", spec={field: "root"})]).quotas("ours")["l4"].maximum == {
        GPU: 3
    }
