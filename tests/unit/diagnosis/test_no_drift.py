"""What a stack installs is never reported as drift."""

import pytest
import yaml

from tests.objects import obj, own_queues
from tests.stacks import EVERYTHING, limits, planned_bundle
from tests.unit.diagnosis.builders import cluster_findings, world

pytestmark = pytest.mark.usefixtures("small_mirror")

DRIFT = {"queues-misrouted", "shares-drift", "quota-drift", "quota-outside-stack", "access-missing"}
TEAMS = {
    "a": {"share": 2, "borrowing_limits": {"g2-standard-4": 1, "cpu-only": 5}, "members": ["user:a@example.com"]},
    "b": {"existing_namespace": True},
    "c": {"borrow": False},
    "d": {"share": 0},
}


def in_a_cohort():
    local, queue, *rest = own_queues()
    queue["spec"]["cohortName"] = "all"
    spare = obj(queue["apiVersion"], "ClusterQueue", "spare", spec=queue["spec"])
    pooled = obj(queue["apiVersion"], "Cohort", "all", spec={"resourceGroups": queue["spec"]["resourceGroups"]})
    return [local, queue, spare, pooled, *rest]


@pytest.mark.parametrize(
    "keys",
    [
        EVERYTHING,
        {"teams": TEAMS, "cluster_autoscaling": limits(("g2-standard-4", 7), ("ct6e-standard-4t", 8))},
        {"kueue": {"config_path": "queues.yaml"}},
    ],
    ids=["everything", "teams", "own queues"],
)
def test_the_stacks_own_objects(tmp_path, keys):
    (tmp_path / "queues.yaml").write_text(yaml.safe_dump_all(in_a_cohort()))
    planned, made = planned_bundle(tmp_path, **keys)
    evidence = world([item.body for item in made.items.values()], profile=planned.profile)
    assert evidence.all("ClusterQueue")
    assert DRIFT.isdisjoint(cluster_findings(evidence))
