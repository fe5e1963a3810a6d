"""Edits that give a pool a topology or take it away, and ties that change hands, with jobs in the cluster."""

from copy import deepcopy

import pytest

from gkenap.change.record import Deferred
from gkenap.change.topologies import remake_flavors
from gkenap.kube.fields import dig, merged
from gkenap.kube.objects import Key
from gkenap.kube.topology import NODE_GONE
from gkenap.plan import teams
from tests.stacks import refusal
from tests.unit.change.builders import A, B, World, job, l4s

pytestmark = pytest.mark.usefixtures("small_mirror")
FLOOR = Key("kueue.x-k8s.io", "ResourceFlavor", "", "floor")
ZONE = "topology.kubernetes.io/zone"
ONE_ZONE = {"node_pools": {"floor": {"zones": [A]}}}
FIXED = {"node_pools": {"floor": {"nodes": 2, "max_nodes": None}}}
AUTOSCALED = {"node_pools": {"floor": {"nodes": None, "max_nodes": 2}}}
IN_A_CLASS = {
    "node_pools": {"floor": None, "other": {"machine_type": "n2-standard-16", "nodes": 2}},
    "compute_classes": {"floor": {"priorities": [{"node_pool": "other"}]}},
}


def topology(world):
    named = dig(world.objects[FLOOR], "spec", "topologyName")
    assert bool(named) == bool(world.site().seen.profile.flavors["floor"].topology_levels)
    return named


def remade(verdict):
    return [flavor["metadata"]["name"] for flavor in verdict.steps.remake_flavors]


def submitted(*args, **more):
    """A job of the helper's."""
    made = job(*args, **more)
    made[0]["metadata"]["annotations"] = {"gkenap/hardware": "some"}
    return made


def surviving(*conditions, **more):
    """A job on the pool that restarts for free after these conditions of a Pod."""
    made = job("floor", **more)
    rules = [{"action": "FailJob", "onPodConditions": [{"type": each} for each in conditions]}]
    made[0]["spec"]["replicatedJobs"][0]["template"]["spec"]["podFailurePolicy"] = {"rules": rules}
    return made


def beside(key, flavor="floor", **more):
    terms = [{"topologyKey": key}]
    return job(flavor, 2, affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}, **more)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (AUTOSCALED, ["floor"]),
        (IN_A_CLASS, ["floor"]),
        ({"node_pools": {"floor": {"machine_type": "g2-standard-4"}}}, ["floor"]),
        ({"node_pools": {"floor": {"zones": [B]}}}, []),
        ({"node_pools": {"floor": {"reservation": "r"}}}, []),
        ({"node_pools": None}, []),
    ],
)
def test_a_flavor_is_made_anew_only_where_kueue_would_refuse_the_edit(edit, expected):
    world = World(ONE_ZONE).up()
    assert remade(world.up(edit).verdict) == expected
    assert not remade(world.judge())


def test_a_pool_changes_its_kind_under_running_and_waiting_jobs():
    world = World(ONE_ZONE).up().add(*submitted("floor", 2), *submitted("floor", state="queued", name="next"))
    assert not topology(world.up(AUTOSCALED))
    assert topology(world.up(FIXED))
    assert not remade(world.verdict)


@pytest.mark.parametrize("state", ["running", "queued"])
def test_a_pool_keeps_its_topology_for_a_hand_written_jobset(state):
    world = World(ONE_ZONE).up().add(*job("l4"))
    world.judge(AUTOSCALED)
    world.add(*job("floor", state=state, name="own"))
    assert "ending Kueue's placement by topology on floor" in refusal(world.judge, AUTOSCALED)


def test_an_edit_that_stopped_after_the_flavor_and_was_undone_restores_it():
    world = World(ONE_ZONE).up()
    verdict = world.judge(AUTOSCALED)
    world.record, world.unsettled = verdict.record, verdict.unsettled
    world.objects[FLOOR] = world.objects[FLOOR] | {"spec": verdict.steps.remake_flavors[0]["spec"]}
    assert str(FLOOR) in world.judge().record.restored


@pytest.mark.parametrize(
    ("made", "waits"),
    [
        (surviving("DisruptionTarget"), True),
        (surviving("DisruptionTarget", state="queued"), True),
        (surviving("DisruptionTarget", NODE_GONE), False),
        (beside("kubernetes.io/hostname"), True),
        (beside("kubernetes.io/hostname", "l4"), False),
        (beside(ZONE), False),
    ],
)
def test_a_topology_waits_for_the_jobs_that_it_could_hurt(made, waits):
    world = World(ONE_ZONE).up(AUTOSCALED)
    idle = set(world.objects)
    assert bool(topology(world.add(*made).up(FIXED))) != waits
    assert any("floor by topology" in line for line in world.verdict.steps.summary) == waits
    world.objects = {key: body for key, body in world.objects.items() if key in idle}
    assert topology(world.up())


@pytest.mark.parametrize(("how", "waits"), [("preferred", True), ("unconstrained", False)])
def test_a_topology_waits_for_a_job_that_the_recorder_freed_but_not_for_one_that_kueue_marked(how, waits):
    jobset, *rest = job("floor")
    pod = jobset["spec"]["replicatedJobs"][0]["template"]["spec"]
    pod["template"] = pod["template"] | {"metadata": {"annotations": {f"kueue.x-k8s.io/podset-{how}-topology": "x"}}}
    assert bool(topology(World(ONE_ZONE).up(AUTOSCALED).add(jobset, *rest).up(FIXED))) != waits


def test_a_pool_gains_and_loses_a_zone_in_one_up_each():
    world = World(ONE_ZONE).up().add(*submitted("floor", 2, "queued"))
    assert not topology(world.up({"node_pools": {"floor": {"zones": [A, B]}}}))
    assert remade(world.verdict) == ["floor"]
    assert topology(world.add(*beside(ZONE, state="queued", name="next")).up(ONE_ZONE))


def owners(world):
    queues = {name: team.queues[0] for name, team in world.site().seen.profile.teams.items()}
    for name, queue in queues.items():
        live = world.site().live.find(Key("kueue.x-k8s.io", "ClusterQueue", "", name))
        (flavor,) = [each for each in live["spec"]["resourceGroups"][0]["flavors"] if each["name"] == "g2-standard-4"]
        gpus = next(each["nominalQuota"] for each in flavor["resources"] if each["name"] == "nvidia.com/gpu")
        assert int(gpus) == queue.quotas["g2-standard-4"].guaranteed.get("nvidia.com/gpu", 0)
    return [name for name, queue in queues.items() if queue.quotas["g2-standard-4"].guaranteed.get("nvidia.com/gpu")]


def test_a_tie_stays_with_its_former_winner_while_a_job_relies_on_it(tmp_path, monkeypatch):
    def losers(divisions):
        return {
            name: [team for team in divisions[name].tied if team not in won] for name, won in turns(divisions).items()
        }

    turns, world = teams.take_turns, World(l4s(1), folder=tmp_path)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(teams, "take_turns", losers)
        (former,) = owners(world.up())
    (other,) = {"speech", "vision"} - {former}
    idle = set(world.objects)
    world.add(*job(team=former), *job(team=other, state="queued")).up()
    assert owners(world) == owners(world.up()) == [former]
    world.objects = {key: body for key, body in world.objects.items() if key in idle}
    assert owners(world.up()) == [other]
    assert world.record.deferred == Deferred()


class HeldByKueue:
    """An API server with one flavor, which goes only when it is deleted and has no finalizer."""

    def __init__(self, flavor, workloads):
        self.flavor, self.workloads, self.deleted = flavor, workloads, []

    def find(self, _url):
        return deepcopy(self.flavor)

    def items(self, _url):
        return self.workloads

    def call(self, method, url, body, _query):
        if method == "DELETE":
            self.deleted.append(url.rpartition("/")[2])
        elif method == "PUT":
            self.flavor = body if body["metadata"]["finalizers"] or not self.deleted else None
        else:
            assert not self.flavor
            self.flavor = body


def test_a_flavor_keeps_its_labels_and_only_jobs_that_await_placement_start_over():
    world = World(ONE_ZONE).up()
    (planned,) = world.judge(AUTOSCALED).steps.remake_flavors
    live = merged(world.objects[FLOOR], {"metadata": {"finalizers": ["kueue.x-k8s.io/resource-in-use"]}})
    workloads = [job("floor", name=name)[1] for name in ("placed", "awaiting")] + [job("l4", name="other")[1]]
    for workload in workloads:
        workload["status"]["conditions"] = [{"type": "QuotaReserved", "status": "True"}]
        state = "Ready" if workload is workloads[0] else "Pending"
        workload["status"]["admission"]["podSetAssignments"][0]["delayedTopologyRequest"] = state
        workload["metadata"]["ownerReferences"][0]["controller"] = True
    api = HeldByKueue(live, workloads)
    for _ in range(2):
        remake_flavors(api, [planned])
    assert (api.flavor["spec"], api.flavor["metadata"]["labels"]) == (planned["spec"], live["metadata"]["labels"])
    assert api.deleted == ["floor", "jobset-awaiting"]
