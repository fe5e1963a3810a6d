"""An existing cluster whose stack lists no machines."""

import pytest

from gkenap.install.queues import queue_objects
from gkenap.jobs.jobset import build_jobset
from gkenap.jobs.preflight import preflight
from gkenap.jobs.spec import Job
from gkenap.plan.context import LiveCluster, LivePool
from tests.stacks import limits, plan, refusal

GPU = "nvidia.com/gpu"
ROOMY = {"cpu": 10**6, "memory": 10**7}
TIGHT = {"cpu": 200, "memory": 900}


def adopted(live, pools=(), **keys):
    return plan(LiveCluster(True, live, pools=pools), cluster={"existing": True}, **{"cluster_autoscaling": {}} | keys)


def place(planned, compute_type, **job):
    team = next(iter(planned.profile.teams.values()))
    return preflight(Job(name="j", image="i", command="true", compute_type=compute_type, **job), planned.profile, team)


def guarantees(planned, flavor="g2-standard-96"):
    return [team.queues[0].quotas[flavor].guaranteed[GPU] for team in planned.profile.teams.values()]


@pytest.mark.parametrize(
    ("asked", "machine", "most"),
    [
        ("l4-1", "g2-standard-12", 12),
        ("g2-standard-4", "g2-standard-4", 12),
        ("g2-standard-32", "g2-standard-32", 12),
        ("l4-4", "g2-standard-48", 3),
        ("l4-8", "g2-standard-96", 1),
    ],
)
def test_each_size_may_take_the_whole_limit_and_no_more(asked, machine, most):
    planned = adopted(ROOMY | {"nvidia-l4": 12})
    placement = place(planned, asked, num_nodes=most)
    assert (placement.hardware.machine.name, placement.hardware.flavor.name) == (machine, "g2-standard-96")
    assert f"use --num-nodes {most}" in refusal(place, planned, asked, num_nodes=most + 1)


def test_names_and_shares_are_those_of_the_largest_machine_alone():
    teams = {"a": {"share": 2, "borrow": False}, "b": {}, "c": {}}
    live = ROOMY | {"nvidia-l4": 16}
    wide, alone = (
        adopted(live, teams=teams),
        adopted(live, teams=teams, cluster_autoscaling=limits(("g2-standard-96", 16))),
    )

    def fixed(planned):
        """A ResourceFlavor that jobs hold must not change either."""
        found = queue_objects(planned.profile)
        return [each["metadata"] if each["kind"] == "ClusterQueue" else each for each in found]

    assert fixed(wide) == fixed(alone)
    assert guarantees(wide) == guarantees(alone) == [8, 8, 0]
    assert place(wide, "l4-8").hardware.request == place(alone, "l4-8").hardware.request
    assert wide.limits.allowance == alone.limits.allowance


def test_accelerators_too_few_for_the_largest_machine_go_to_the_teams_left_short():
    assert guarantees(adopted(ROOMY | {"nvidia-l4": 12}, teams={"a": {}, "b": {}, "c": {}})) == [8, 2, 2]
    assert guarantees(adopted(ROOMY | {"nvidia-l4": 8}, teams={"a": {"quotas": {"g2-standard-96": 3}}, "b": {}})) == [
        3,
        5,
    ]


@pytest.mark.parametrize(("live", "keys"), [(TIGHT, {}), (ROOMY, {"budget_usd_hour": 17})])
def test_a_size_that_the_limits_or_the_budget_cannot_hold_is_left_out(live, keys):
    planned = adopted(live | {"nvidia-l4": 8}, **keys)
    assert place(planned, "l4-1", num_nodes=8)
    assert "g2-standard-4" in refusal(place, planned, "g2-standard-32")
    assert any(note.startswith("Jobs cannot use g2-standard-16, g2-standard-32") for note in planned.notes)


def test_the_cost_is_that_of_the_dearest_size():
    line = adopted(ROOMY | {"nvidia-l4": 8}).cost[0]
    assert (line.machines, line.machine, round(line.usd_hour, 2)) == (8, "g2-standard-32", 13.88)


def test_a_pool_that_holds_part_of_the_limit_leaves_the_rest_to_smaller_machines():
    planned = adopted(ROOMY | {"nvidia-l4": 8}, pools=[LivePool("theirs", "g2-standard-4", 2)])
    assert guarantees(planned, "g2-standard-48") == [6]


def test_a_large_machine_keeps_its_own_scratch_space():
    def scratch(planned):
        jobset = build_jobset(place(planned, "h100-8"), planned.profile, "i")
        pod = jobset["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"]
        return pod["containers"][0]["resources"]["limits"]["ephemeral-storage"]

    live = LiveCluster(True, ROOMY | {"nvidia-h100-80gb": 8}, disk_gib=100)
    wide = plan(live, cluster={"existing": True}, cluster_autoscaling={})
    assert scratch(wide) == scratch(plan(cluster_autoscaling=limits(("a3-highgpu-8g", 8))))


@pytest.mark.parametrize(("cluster", "counted"), [({"existing": True}, False), ({"context": "c"}, True), ({}, True)])
def test_with_no_live_facts_an_existing_cluster_is_given_no_system_pool(cluster, counted):
    assert ("system pool" in [line.purpose for line in plan(cluster=cluster).cost]) == counted
