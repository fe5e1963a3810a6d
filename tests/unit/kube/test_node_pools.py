import pytest

from gkenap.components import existing
from gkenap.kube import labels
from gkenap.kube.node_pools import is_naps
from tests.stacks import limits, plan, refusal
from tests.unit.cli.jobs import placed

GROUP = "gang-0123456789abcdef"


@pytest.mark.parametrize(
    ("name", "marks", "expected"),
    [
        ("nap-e2-standard-4-abc", None, True),
        (GROUP, None, True),
        ("mine", {labels.PLACEMENT_GROUP: "mine"}, True),
        ("mine", {labels.PLACEMENT_GROUP: "mine", labels.POOL: "mine"}, False),
        ("gang-a", None, False),
    ],
)
def test_a_looked_up_pool_is_known_by_its_name_and_labels(name, marks, expected):
    assert existing._is_naps({"name": name, "node_configs": [{"labels": marks}]}) == expected


def test_gkes_word_outranks_the_name():
    assert is_naps("mine", {"autoscaling": {"autoprovisioned": True}})
    assert not is_naps(GROUP, {"autoscaling": {"enabled": True}})


def test_the_pool_of_a_submitted_job_is_naps():
    job = placed(plan(cluster_autoscaling=limits(("a3-highgpu-8g", 16))), compute_type="h100-8", num_nodes=2)
    assert is_naps(job.gang.selector[labels.PLACEMENT_GROUP])


def test_only_names_that_nap_may_use_are_kept_from_static_pools():
    pool = {"machine_type": "n2-standard-16", "nodes": 1}
    assert "gang-a" in plan(node_pools={"gang-a": pool}).profile.flavors
    assert "kept for" in refusal(plan, node_pools={GROUP: pool})
