"""Machines that are paid for are used first, a reservation stays with its jobs, and a job can take part of a machine."""

from uuid import NAMESPACE_DNS, uuid5

import pytest

from gkenap.jobs.held import Turn
from gkenap.jobs.jobset import build_jobset
from gkenap.kube import labels
from gkenap.kube.holds import Parent
from gkenap.kube.pods import Pod
from gkenap.plan.context import LiveCluster
from tests.stacks import limits, plan, refusal
from tests.unit.cli.jobs import A, B, placed, pod_of

H100 = {"machine_type": "a3-highgpu-8g"}
TEAMS = {"a": {}, "b": {}}


def stack(**keys):
    return plan(cluster_autoscaling=limits(("a3-highgpu-8g", 32)), teams=TEAMS, **keys)


IN_POOL = stack(node_pools={"ours": H100 | {"nodes": 4, "reservation": "h100s"}})
IN_CLASS = stack(compute_classes={"ours": {"max_count": 64, "priorities": [H100 | {"reservation": "h100s"}]}})
WITH_FLOOR = stack(node_pools={"ours": H100 | {"min_nodes": 1, "max_nodes": 2}})


def holding(**gpus):
    """ClusterQueues whose jobs hold that many GPUs, by `TEAM_FLAVOR`, and team a's Workloads."""
    queues = []
    for key, count in gpus.items():
        team, flavor = key.split("_")
        name, flavor = (team, "a3-highgpu-8g") if flavor == "nap" else (f"{team}.{flavor}", flavor)
        held = [{"name": flavor, "resources": [{"name": "nvidia.com/gpu", "total": str(count)}]}]
        queues.append({"kind": "ClusterQueue", "metadata": {"name": name}, "status": {"flavorsReservation": held}})
        queues += [admitted(name, flavor, count)] if team == "a" else []
    return lambda: queues


def admitted(queue, flavor, gpus, owner=("RayJob", "ray")):
    given = {"flavors": {"nvidia.com/gpu": flavor}, "resourceUsage": {"nvidia.com/gpu": str(gpus)}}
    admission = {"clusterQueue": queue, "podSetAssignments": [given]}
    status = {"admission": admission, "conditions": [{"type": "QuotaReserved", "status": "True"}]}
    return {
        "kind": "Workload",
        "metadata": {"ownerReferences": [{"kind": owner[0], "uid": owner[1]}]},
        "status": status,
    }


def uid(name):
    return str(uuid5(NAMESPACE_DNS, name))


def after(*names):
    return [Parent(name, uid(name)) for name in names]


def submitted(name, nodes, *conditions, **turn):
    """The JobSet of one of team a's jobs for the pool."""
    jobset = build_jobset(placed(IN_POOL, node_pool="ours", num_nodes=nodes), IN_POOL.profile, "image")
    jobset["metadata"] |= {"name": name, "uid": uid(name)}
    return Turn(**turn).mark(jobset, {}) | {
        "status": {"conditions": [{"type": each, "status": "True"} for each in conditions]}
    }


def flavor(planned, read_use=None, **flags):
    return placed(planned, read_use, **{"compute_type": "h100-8"} | flags).hardware.flavor.name


@pytest.mark.parametrize("planned", [IN_POOL, IN_CLASS, WITH_FLOOR], ids=["pool", "class", "floor"])
def test_machines_that_are_paid_for_come_first(planned):
    assert flavor(planned) == flavor(planned, holding()) == "ours"
    assert flavor(planned, gke_nap_provisioning="spot") == "a3-highgpu-8g"


def test_a_reservation_in_a_class_takes_a_job_beyond_the_listed_limit():
    assert flavor(IN_CLASS, num_nodes=8) == "ours"


@pytest.mark.parametrize(
    ("planned", "held", "nodes", "expected"),
    [
        (IN_POOL, {"a_ours": 24}, 1, "ours"),
        (IN_POOL, {"a_ours": 24}, 2, "a3-highgpu-8g"),
        (IN_POOL, {"a_ours": 16, "b_ours": 16}, 1, "a3-highgpu-8g"),
        (IN_POOL, {"b_ours": 32}, 2, "ours"),  # Its guarantee is lent, and Kueue takes it back.
        (IN_POOL, {"b_ours": 32}, 3, "a3-highgpu-8g"),
        (IN_POOL, {"a_ours": 32, "a_nap": 32}, 1, "ours"),
        (WITH_FLOOR, {"a_ours": 8}, 1, "a3-highgpu-8g"),
    ],
)
def test_machines_are_bought_only_when_those_are_full(planned, held, nodes, expected):
    placement = placed(planned, holding(**held), compute_type="h100-8", num_nodes=nodes)
    assert placement.hardware.flavor.name == expected
    assert any("use --node-pool ours" in note for note in placement.notes) == (expected != "ours")


def running(name, nodes):
    return admitted("a.ours", "ours", 8 * nodes, ("JobSet", uid(name)))


STALE = holding(a_ours=32)()[0]


@pytest.mark.parametrize(
    ("objects", "has_room"),
    [
        pytest.param([submitted("x", 3)], False, id="no Workload yet"),
        pytest.param([submitted("x", 3), running("x", 3) | {"status": {}}], False, id="not admitted yet"),
        pytest.param([submitted("x", 3), running("x", 3)], False, id="not in the queue's status yet"),
        pytest.param([submitted("x", 2), running("x", 2)], True, id="counted once"),
        pytest.param([submitted("x", 2), submitted("y", 1)], False, id="two at once"),
        pytest.param([submitted("x", 2), running("x", 2), submitted("y", 3)], True, id="one that must wait"),
        pytest.param([STALE, submitted("x", 4, "Completed"), running("x", 4)], True, id="just ended"),
        pytest.param([STALE, running("x", 4)], True, id="just cancelled"),
    ],
)
def test_the_choice_does_not_wait_for_kueue_to_catch_up(objects, has_room):
    assert (flavor(IN_POOL, lambda: objects, num_nodes=2) == "ours") == has_room


def points(count, **turn):
    return [submitted(f"grid-{index}", 1, sweep="grid", **turn) for index in range(count)]


FULL, SMALL = ([submitted("x", nodes), running("x", nodes)] for nodes in (4, 1))
NEXT = submitted("y", 3, parents=after("x"))
IN_NO_QUEUE = running("grid-0", 3) | {"spec": {"queueName": labels.HELD_QUEUE}, "status": {}}


@pytest.mark.parametrize(
    ("objects", "flags", "has_room"),
    [
        pytest.param([*points(3), IN_NO_QUEUE], {}, False, id="a sweep that has yet to be let in"),
        pytest.param(points(9, max_parallel=2), {}, True, id="a sweep within its cap"),
        pytest.param(points(9), {"name": "grid"}, True, id="its own sweep"),
        pytest.param(points(9), {"after": ["grid"]}, True, id="the sweep that it follows"),
        pytest.param(FULL, {"after": ["x"]}, True, id="the job that it follows"),
        pytest.param(FULL, {"after": [f"x@{uid('x')[:8]}"]}, True, id="the same by its ID"),
        pytest.param(FULL, {"after": ["other"]}, False, id="a job that it does not follow"),
        pytest.param([*FULL, NEXT], {"after": ["y"]}, True, id="two stages before it"),
        pytest.param([*FULL, NEXT], {"after": ["x"]}, False, id="a job that starts along with it"),
        pytest.param([*SMALL, NEXT], {}, True, id="a job that starts later"),
        pytest.param([NEXT], {}, False, id="a job whose parent has just ended"),
    ],
)
def test_only_the_jobs_that_would_run_beside_it_take_its_room(objects, flags, has_room):
    assert (flavor(IN_POOL, lambda: objects, num_nodes=2, **flags) == "ours") == has_room


def test_a_job_too_large_for_the_pool_is_told_of_the_pool():
    said = refusal(placed, IN_POOL, node_pool="ours", num_nodes=5)
    assert "but the pool ours has 32 nvidia.com/gpu in 4 machines, and a job stays in one pool" in said
    assert "have node_pools.ours made larger" in said


@pytest.mark.parametrize(("borrowed", "preempts"), [(24, False), (32, True)])
def test_a_job_that_takes_back_a_share_is_told(borrowed, preempts):
    notes = placed(IN_POOL, holding(b_ours=borrowed), compute_type="h100-8").notes
    assert any("preempts a borrower" in note for note in notes) == preempts


def test_a_job_that_they_cannot_take_is_told_why():
    notes = placed(IN_CLASS, compute_type="h100-8", placement_policy="mine").notes
    assert any("does not use ours, which is paid for already. --placement-policy" in note for note in notes)


def test_a_pool_of_a_class_is_asked_for_by_the_class():
    planned = stack(compute_classes={"c": {"priorities": [{"node_pool": "p"}]}}, node_pools={"p": H100 | {"nodes": 1}})
    assert "use --compute-class c" in refusal(placed, planned, node_pool="p")


def test_a_team_that_may_not_use_them_buys():
    planned = stack(node_pools={"ours": H100 | {"nodes": 4}})
    assert flavor(planned, team="b") == "ours"
    shut_out = {"a": {}, "b": {"share": 1, "quotas": {"ours": 0}, "borrow": False}}
    planned = plan(
        **{"cluster_autoscaling": limits(("a3-highgpu-8g", 32)), "teams": shut_out},
        node_pools={"ours": H100 | {"nodes": 4}},
    )
    assert flavor(planned, team="b") == "a3-highgpu-8g"


def test_the_cluster_is_not_read_for_a_job_with_no_choice():
    assert flavor(stack(), pytest.fail) == "a3-highgpu-8g"


def test_a_class_that_might_give_other_gpus_is_not_chosen_unasked():
    priorities = [H100 | {"reservation": "h100s"}, {"machine_type": "a2-highgpu-8g"}]
    assert flavor(stack(compute_classes={"ours": {"max_count": 16, "priorities": priorities}})) == "a3-highgpu-8g"


@pytest.mark.parametrize("planned", [IN_POOL, IN_CLASS], ids=["pool", "class"])
@pytest.mark.parametrize("name", ["h100s", "projects/acme/reservations/h100s"])
def test_the_stacks_reservation_is_reached_only_through_its_quota(planned, name):
    assert flavor(planned, gke_nap_reservation=name) == "ours"
    assert flavor(planned, gke_nap_reservation="projects/other/reservations/h100s") == "a3-highgpu-8g"


def test_a_job_that_names_a_reservation_does_not_fall_to_spot():
    priorities = [H100 | {"reservation": "h100s"}, H100 | {"capacity": "spot"}]
    planned = stack(compute_classes={"ours": {"max_count": 16, "priorities": priorities}})
    assert "use --compute-class ours" in refusal(flavor, planned, gke_nap_reservation="h100s")


@pytest.mark.parametrize("capacity", [None, "on-demand"])
def test_a_job_keeps_off_the_nodes_of_anothers_reservation(capacity):
    theirs = pod_of(stack(), compute_type="h100-8", gke_nap_reservation="theirs")["nodeSelector"]
    mine = Pod(spec=pod_of(stack(), compute_type="h100-8", gke_nap_provisioning=capacity))
    node = theirs | {labels.PROVISIONING: "standard"}
    unreserved = {key: value for key, value in node.items() if "reservation" not in key}
    assert (mine.may_run_on(node, node), mine.may_run_on(unreserved, node)) == (False, True)


SHARED = plan(
    cluster={"zones": [A, B]},
    cluster_autoscaling=limits(("a3-highgpu-8g", 16), ("a4-highgpu-8g", 8), ("ct6e-standard-4t", 4)),
    compute_classes={
        "spot": {"max_count": 8, "priorities": [H100 | {"capacity": "spot"}]},
        "sizes": {"max_count": 8, "priorities": [{"machine_type": f"a2-highgpu-{n}g"} for n in (1, 8)]},
    },
    node_pools={"own": {"machine_type": "g2-standard-96", "max_nodes": 1, "capacity": "spot"}},
)


def requests(planned=SHARED, **flags):
    return placed(planned, **flags).hardware.request


@pytest.mark.parametrize(
    "hardware",
    [
        {"compute_type": "h100-8"},
        {"compute_type": "b200-8", "gke_nap_provisioning": "spot"},
        {"compute_class": "spot"},
        {"node_pool": "own"},
    ],
    ids=str,
)
@pytest.mark.parametrize(("asked", "gets"), [(1, 1), (2, 2), (3, 4), (5, 8), (8, 8)])
def test_gpus_come_with_their_share_of_the_machine(hardware, asked, gets):
    assert requests(gpus=asked, **hardware) == requests(**hardware).divided(8 // gets)
    assert any(f"It gets {gets} GPUs" in note for note in placed(SHARED, gpus=asked, **hardware).notes) == (
        asked != gets
    )


def test_a_part_has_its_share_of_the_disk_the_price_and_the_processes():
    whole, part = (pod_of(SHARED, compute_type="h100-8", gpus=gpus)["containers"][0] for gpus in (None, 2))
    disks = [int(each["resources"]["limits"]["ephemeral-storage"].removesuffix("Gi")) for each in (whole, part)]
    assert disks[1] == disks[0] // 4
    assert {"name": "NPROC_PER_NODE", "value": "2"} in part["env"]
    line = str(placed(SHARED, compute_type="h100-8", gpus=2))
    assert line.startswith("1 x 2 of the GPUs of a3-highgpu-8g")
    assert line.endswith("about 22.12 USD an hour")  # A quarter of 88.49.


def test_a_class_gives_several_gpus_on_its_larger_machine():
    assert requests(compute_class="sizes", gpus=2) == requests(compute_class="sizes", compute_type="a100-8").divided(4)


def test_one_kind_of_gpu_needs_no_name():
    planned = plan(cluster_autoscaling=limits(("g2-standard-96", 8), ("g2-standard-4", 2)))
    assert [placed(planned, gpus=n).hardware.machine.name for n in (1, 2)] == ["g2-standard-4", "g2-standard-96"]


def test_sizes_that_share_a_quota_are_taken_whole():
    live = LiveCluster(True, {"cpu": 1000, "memory": 9000, "nvidia-l4": 8})
    planned = plan(live, cluster={"existing": True}, cluster_autoscaling={})
    assert placed(planned, compute_type="l4-8", gpus=2).hardware.machine.name == "g2-standard-24"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"compute_type": "h100-8", "gpus": 16}, "count machines with --num-nodes"),
        ({"compute_type": "h100-8", "gpus": 0}, "--gpus"),
        ({"compute_type": "v6e-4", "gpus": 1}, "is for GPUs"),
        ({"compute_type": "e2-standard-4", "gpus": 1}, "is for GPUs"),
        ({"compute_type": "h100-8", "gpus": 1, "cpu": 40}, "ask for more --gpus"),
        ({"compute_type": "h100-8", "gpus": 1, "gke_nap_provisioning": "spot"}, "only on-demand machines"),
        ({"compute_type": "h100-8", "gpus": 1, "zone": A}, "jobs that name a zone take whole machines"),
        ({"gpus": 1}, "--compute-type: is required, to say which GPUs"),
        ({"compute_type": "h100-2"}, "use --compute-type h100-8 --gpus 2"),
    ],
    ids=str,
)
def test_a_part_that_cannot_be_had_is_refused(flags, message):
    assert message in refusal(placed, SHARED, **flags)
