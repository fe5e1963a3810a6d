"""Which zones the stand-in autoscaler puts nodes in, and how many."""

import pytest

from sandbox import labels as gke
from tests.unit.rehearsal.world import A, B, World, gpus, pod, towards, tpus

RESERVED = gke.RESERVATION + "name"
L4 = {"machineType": "g2-standard-4", "gpu": {"type": "nvidia-l4", "count": 1}}
ONE_GPU = {gke.GPU: 1}


def node_affinity(key, operator, *values):
    terms = [{"matchExpressions": [{"key": key, "operator": operator, "values": values}]}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def test_a_gang_that_says_nothing_is_spread_over_the_zones():
    world = World()
    assert not world.wait(gpus(), 4)
    assert world.count() == {A: 2, B: 2}


@pytest.mark.parametrize("steer", [{"selector": {gke.ZONE: B}}, {"affinity": node_affinity(gke.ZONE, "NotIn", A)}])
def test_a_zone_can_be_selected(steer):
    world = World()
    assert not world.wait(gpus(**steer), 2)
    assert world.count() == {B: 2}


def test_a_zone_that_nap_lacks_gets_no_node():
    assert "failing.predicates" in World().wait(gpus(selector={gke.ZONE: "us-central1-f"}))


def test_a_gang_drawn_to_itself_gets_nodes_that_it_cannot_use_and_then_more():
    world = World()
    assert not world.wait(gpus(affinity=towards(gke.ZONE)), 4)
    assert world.count() == {A: 2, B: 2}
    world.bind("job-0", B)
    assert not world.look()
    assert world.count() == {A: 2, B: 4}


def test_those_nodes_count_against_the_limit():
    world = World({"nvidia-l4": 2})
    world.wait(gpus(affinity=towards(gke.ZONE)), 2)
    assert "exceeded quota" in world.look()


def test_affinity_to_pods_that_do_not_exist_gets_no_node():
    assert "pod affinity rules" in World().wait(gpus(affinity=towards(gke.ZONE, job="other")))


@pytest.mark.parametrize(
    ("spec", "nodes"),
    [
        ({}, 1),
        ({"affinity": towards(gke.HOSTNAME, "podAntiAffinity")}, 3),
        ({"affinity": towards(gke.ZONE, "podAntiAffinity")}, 2),
        ({"containers": [{"ports": [{"hostPort": 80}]}]}, 3),
        ({"initContainers": [{"restartPolicy": "Always", "ports": [{"hostPort": 80}]}]}, 3),
    ],
)
def test_small_pods_share_a_node_unless_something_parts_them(spec, nodes):
    world = World()
    world.wait(pod({}) | spec, 3)
    assert len(world.nodes()) == nodes


@pytest.mark.parametrize(("when", "nodes"), [("DoNotSchedule", 3), ("ScheduleAnyway", 1)])
def test_a_spread_constraint_forces_new_nodes(when, nodes):
    rule = {"topologyKey": gke.HOSTNAME, "maxSkew": 1, "minDomains": 3, "whenUnsatisfiable": when}
    world = World()
    world.wait(pod({}, topologySpreadConstraints=[rule | {"labelSelector": {}}]), 3)
    assert len(world.nodes()) == nodes


def test_a_running_pods_anti_affinity_keeps_others_off():
    world = World()
    world.wait(pod({}, affinity=towards(gke.HOSTNAME, "podAntiAffinity", "other")))
    world.bind("job-0", A)
    world.wait(pod({}), job="other")
    assert len(world.nodes()) == 2


def test_a_gated_pod_gets_no_node():
    world = World()
    world.wait(gpus(), reason="SchedulingGated")
    assert not world.nodes()


@pytest.mark.parametrize(
    ("affinity", "nodes"), [({}, {"ours": 1}), (node_affinity(RESERVED, "DoesNotExist"), {"ours": 1, None: 1})]
)
def test_any_pod_may_land_on_a_reserved_node_unless_it_says_not(affinity, nodes):
    world = World()
    world.wait(pod({RESERVED: "ours", gke.INSTANCE_TYPE: "n2-standard-4"}))
    world.wait(pod({}, affinity=affinity), job="other")
    assert world.count(RESERVED) == nodes


def test_a_reservation_is_in_one_zone():
    world = World()
    world.nap.reserve("theirs", B)
    world.wait(gpus(selector={RESERVED: "theirs"}), 2)
    assert world.count() == {B: 2}
    assert "failing.predicates" in world.wait(gpus(selector={RESERVED: "theirs", gke.ZONE: A}), job="other")
    world = World()
    world.wait(gpus(selector={RESERVED: "undeclared"}), 2)
    assert len(world.count()) == 1


@pytest.mark.parametrize(
    ("rule", "limits"),
    [
        ({"tpu": {"type": "tpu-v5-lite-podslice", "count": 4, "topology": "4x4"}}, {gke.TPU: 4}),
        (L4 | {"placement": {"policyName": "close"}}, ONE_GPU),
    ],
)
def test_a_priority_with_placement_takes_one_zone(rule, limits):
    world = World()
    both = world.add_class(rule | {"location": {"zones": [A, B]}}, name="both")
    assert "cannot span" in world.wait(pod(both, limits=limits))
    each = world.add_class(*(rule | {"location": {"zones": [zone]}} for zone in (B, A)))
    world.wait(pod(each, limits=limits), job="other")
    assert set(world.count()) == {B}


@pytest.mark.parametrize(("zones", "faults"), [([A, B], ["ReservationUnusable"]), ([B], [])])
def test_a_priority_names_only_its_reservations_zone(zones, faults):
    world = World()
    selector = world.add_class(
        L4 | {"reservations": {"affinity": "Specific", "specific": [{"name": "r", "zones": zones}]}}, L4
    )
    world.wait(pod(selector, limits=ONE_GPU))
    assert world.class_faults() == faults
    assert world.count(RESERVED) == {None if faults else "r": 1}


def test_a_zone_that_lacks_the_machine_spoils_only_a_priority_that_names_it():
    world = World()
    world.nap.withdraw("g2-standard-4", A)
    assert "illegal.config" in world.wait(pod(world.add_class(L4 | {"location": {"zones": [A, B]}}), limits=ONE_GPU))
    world.wait(pod(world.add_class(L4, name="anywhere"), limits=ONE_GPU), 2, job="other")
    assert world.count() == {B: 2}


def test_a_slice_is_in_one_zone():
    world = World()
    world.wait(tpus("tpu-v5-lite-podslice", "4x4"), 4)
    assert world.count() == {A: 4}
