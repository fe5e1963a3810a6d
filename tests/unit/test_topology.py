"""Which flavors Kueue places by topology, what jobs ask of it, and how Kueue is configured."""

import pytest
import yaml

from gkenap.errors import Refused
from gkenap.install.queues import queue_objects
from gkenap.jobs.jobset import build_jobset
from gkenap.jobs.preflight import preflight
from gkenap.jobs.spec import Job
from gkenap.kube.labels import HOSTNAME
from gkenap.kube.objects import Key
from gkenap.kube.pods import Pod
from gkenap.kube.topology import BY_BLOCK, BY_HOST, NODE_GONE, PREFERRED, topology_request
from gkenap.profile import parse_profile
from tests.objects import obj
from tests.queue_samples import API, GKE, GPU, group, plan_with, queue
from tests.stacks import bundle, limits, plan
from tests.unit.cli.jobsets import job_spec

A, B, ZONE = "us-central1-a", "us-central1-b", "topology.kubernetes.io/zone"
L4, H100 = {"machine_type": "g2-standard-4"}, {"machine_type": "a3-highgpu-8g"}
QUEUED = {"max_nodes": 4, "capacity": "flex-start", "queued_provisioning": True}
TWO_ZONES = {"nodes": 4, "zones": [A, B]}


def profile_with(pool, **keys):
    return plan(cluster={"zones": [A, B]}, node_pools={"p": pool}, **keys).profile


def objects(profile):
    return {(body["kind"], body["metadata"]["name"]): body.get("spec") for body in queue_objects(profile)}


def submitted(profile, **job):
    (team,) = profile.teams.values()
    placement = preflight(Job(name="j", image="i", command="true", **job), profile, team)
    return job_spec(build_jobset(placement, profile, "i"))


def asked(profile, **job):
    return topology_request(Pod(submitted(profile, **job)["template"]))


@pytest.mark.parametrize(
    ("pool", "levels"),
    [
        (L4 | {"nodes": 2}, BY_HOST),
        (L4 | {"nodes": 2, "reservation": "r"}, BY_HOST),
        (L4 | {"min_nodes": 2, "max_nodes": 4}, ()),
        (L4 | TWO_ZONES, ()),
        (L4 | QUEUED, BY_HOST),
        (L4 | QUEUED | {"zones": [A, B]}, BY_HOST),
        (H100 | {"nodes": 2}, BY_HOST),
        (H100 | {"nodes": 2, "capacity": "spot"}, BY_HOST),
        (H100 | {"nodes": 2, "reservation": "r"}, BY_BLOCK),
        (H100 | {"max_nodes": 2, "reservation": "r"}, ()),
        (H100 | QUEUED, BY_BLOCK),
        ({"machine_type": "a3-highgpu-2g"} | QUEUED, BY_HOST),
        ({"machine_type": "a4-highgpu-8g", "nodes": 2, "reservation": "r"}, BY_BLOCK),
        ({"machine_type": "ct5lp-hightpu-4t", "nodes": 2, "topology": "2x2"}, BY_HOST),
        ({"machine_type": "ct5lp-hightpu-4t", "nodes": 4, "topology": "4x4"}, ()),
    ],
)
def test_a_pool_has_the_levels_that_its_nodes_are_sure_of(pool, levels):
    profile = profile_with(pool)
    made = objects(profile)
    topology = made.get(("Topology", made["ResourceFlavor", "p"].get("topologyName")), {"levels": []})
    assert profile.flavors["p"].topology_levels == [level["nodeLabel"] for level in topology["levels"]] == list(levels)


def test_a_placed_flavor_tolerates_what_gke_would_for_the_pod():
    spec = objects(profile_with(L4 | {"nodes": 2}))["ResourceFlavor", "p"]
    assert [each["key"] for each in spec["tolerations"]] == [GPU]


def test_of_listed_machines_only_the_queued_are_placed():
    listed = limits(("a3-highgpu-8g", 16), ("a3-highgpu-8g", 16))
    listed["limits"][1]["queued_provisioning"] = True
    flavors = plan(cluster_autoscaling=listed).profile.flavors
    assert [name for name, flavor in flavors.items() if flavor.topology_levels] == ["a3-highgpu-8g-queued"]


@pytest.mark.parametrize(
    ("kueue", "is_placed"),
    [
        *(({"version": version}, False) for version in ("v0.15.8", "v0.16.7", "v0.17.2")),
        *(({"version": version}, True) for version in ("v0.16.8", "v0.17.3", "v0.18.0")),
        ({"existing": True}, False),
    ],
)
def test_queued_jobs_are_placed_only_by_a_kueue_that_counts_their_quota_once(kueue, is_placed):
    assert bool(profile_with(L4 | QUEUED, kueue=kueue).flavors["p"].topology_levels) == is_placed
    assert profile_with(L4 | {"nodes": 2}, kueue=kueue).flavors["p"].topology_levels


def test_nothing_is_placed_without_kueue():
    assert not profile_with(L4 | {"nodes": 2}, kueue={"install": False}).flavors["p"].topology_levels


@pytest.mark.parametrize(
    ("pool", "job", "expected"),
    [
        (L4 | TWO_ZONES, {"num_nodes": 2}, {}),
        (H100 | {"nodes": 4, "reservation": "r"}, {}, {}),
        (L4 | {"nodes": 4}, {"num_nodes": 2}, {}),
        (L4 | {"max_nodes": 4, "zones": [A, B]}, {"num_nodes": 2}, {}),
        (H100 | {"nodes": 4, "reservation": "r"}, {"num_nodes": 2}, {PREFERRED: HOSTNAME}),
        (H100 | QUEUED | {"zones": [A, B]}, {"num_nodes": 2}, {PREFERRED: HOSTNAME}),
    ],
)
def test_a_job_asks_to_be_close_only_where_kueue_has_a_choice(pool, job, expected):
    assert asked(profile_with(pool), node_pool="p", **job) == expected


def test_a_fixed_pool_in_several_zones_leaves_the_zone_to_the_scheduler():
    pod = submitted(profile_with(L4 | TWO_ZONES), node_pool="p", num_nodes=2)["template"]["spec"]
    (term,) = pod["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert term["topologyKey"] == ZONE


def test_a_pod_that_kueue_fails_for_its_node_spends_no_restart():
    rules = submitted(profile_with(L4 | {"nodes": 2}), node_pool="p")["podFailurePolicy"]["rules"]
    assert NODE_GONE in [each["type"] for rule in rules for each in rule.get("onPodConditions", [])]


@pytest.mark.parametrize(("machine", "resource"), [("g2-standard-4", GPU), ("h4d-standard-192", "cpu")])
def test_a_queued_pool_asks_for_nodes_and_keeps_to_them(machine, resource):
    made = objects(profile_with({"machine_type": machine} | QUEUED))
    (check,) = made["ClusterQueue", "default.p"]["admissionChecksStrategy"]["admissionChecks"]
    config = made["ProvisioningRequestConfig", made["AdmissionCheck", check["name"]]["parameters"]["name"]]
    assert resource in config["managedResources"]
    assert config["podSetUpdates"]["nodeSelector"][0]["key"] == "autoscaling.gke.io/provisioning-request"


PLENTY = {"cpu": 100, "memory": "1Ti", GPU: 8}
BY_GPU, BY_POOL = {GKE + "gke-accelerator": "nvidia-l4"}, {GKE + "gke-nodepool": "p"}
CHECKED = {"admissionChecksStrategy": {"admissionChecks": [{"name": "dws"}]}}
OTHER_CHECKED = {"admissionChecksStrategy": {"admissionChecks": [{"name": "dws", "onFlavors": ["plain"]}]}}


def own(node_labels, pool, *others, keys=(), **spec):
    mine = [
        obj(API, "Topology", "t", spec={"levels": [{"nodeLabel": ZONE}, {"nodeLabel": HOSTNAME}]}),
        obj(API, "ResourceFlavor", "placed", spec={"nodeLabels": node_labels, "topologyName": "t"}),
        obj(API, "ResourceFlavor", "plain"),
        obj(API, "AdmissionCheck", "dws"),
        *queue("q", "lab", group(**dict.fromkeys(["placed", *others], PLENTY)), **spec),
    ]
    stack = {"cluster": {"zones": [A, B]}, "node_pools": {"p": pool}, "compute_classes": {}}
    return plan_with(mine, **stack | dict(keys))


@pytest.mark.parametrize(
    ("node_labels", "pool", "spec"),
    [
        (BY_GPU, H100 | {"nodes": 2}, {}),
        (BY_POOL, L4 | {"max_nodes": 2}, {}),
        (BY_GPU | {GKE + "gke-spot": "true"}, L4 | {"nodes": 2}, {}),
        (BY_POOL, L4 | {"max_nodes": 2}, OTHER_CHECKED),
    ],
)
def test_an_own_flavor_that_waits_for_nodes_which_wait_for_it_is_refused(node_labels, pool, spec):
    with pytest.raises(Refused, match=r"placed has a topologyName.*only for admitted jobs"):
        own(node_labels, pool, **spec)


def test_an_own_flavor_may_have_a_check_or_someone_elses_pool():
    assert not any("topologyName" in note for note in own(BY_POOL, L4 | QUEUED, **CHECKED).notes)
    assert any("topologyName" in note for note in own({GKE + "gke-nodepool": "theirs"}, L4 | {"nodes": 2}).notes)


@pytest.mark.parametrize("others", [[], ["plain"]])
def test_a_job_asks_for_the_own_topology_of_a_fixed_pool(others):
    profile = own(BY_POOL, L4 | TWO_ZONES, *others).profile
    assert asked(profile, node_pool="p", num_nodes=2) == asked(profile, node_pool="p") == {PREFERRED: HOSTNAME}
    assert "podAffinity" not in submitted(profile, node_pool="p", num_nodes=2)["template"]["spec"].get("affinity", {})


SPOT_L4 = {"compute_type": "g2-standard-4", "gke_nap_provisioning": "spot"}


@pytest.mark.parametrize("job", [SPOT_L4, {"compute_type": "g2-standard-4", "gke_nap_provisioning": "on-demand"}])
def test_a_job_for_nap_is_refused_where_kueue_counts_only_a_standing_pool(job):
    profile = parse_profile(own(BY_GPU, {"machine_type": "g2-standard-8", "nodes": 1}).profile.to_dict(), "it")
    with pytest.raises(Refused, match=r"placed has a topologyName.*would have to be made for it"):
        submitted(profile, **job)
    assert submitted(profile, node_pool="p")


@pytest.mark.parametrize(
    "more", [CHECKED, {"keys": {"cluster": {"zones": [A, B], "existing": True}}}], ids=["checked", "existing"]
)
def test_a_job_for_nap_is_accepted_where_its_nodes_may_come_or_be_someone_elses(more):
    assert submitted(own(BY_GPU, L4 | {"nodes": 1}, **more).profile, **SPOT_L4)


def test_a_job_goes_on_from_a_flavor_with_no_nodes_for_it_to_the_next():
    mine = [
        obj(API, "ResourceFlavor", "first", spec={"nodeLabels": {GKE + "machine-family": "g2"}, "topologyName": "t"}),
        obj(API, "ResourceFlavor", "checked", spec={"nodeLabels": BY_GPU, "topologyName": "t"}),
        obj(API, "AdmissionCheck", "dws"),
        *queue(
            "q",
            "lab",
            group(first=PLENTY, checked=PLENTY),
            admissionChecksStrategy={"admissionChecks": [{"name": "dws", "onFlavors": ["checked"]}]},
        ),
    ]
    assert submitted(plan_with(mine, node_pools={"p": L4 | {"nodes": 1}}).profile, **SPOT_L4)


def test_a_job_that_asks_for_no_topology_cannot_have_such_a_flavor_beside_others():
    mine = [
        obj(API, "ResourceFlavor", "placed", spec={"nodeLabels": BY_GPU, "topologyName": "t"}),
        obj(API, "ResourceFlavor", "plain"),
        obj(API, "AdmissionCheck", "dws"),
        *queue("q", "lab", group(placed=PLENTY, plain=PLENTY | {GPU: 0}), **CHECKED),
    ]
    with pytest.raises(Refused, match=f"at most 0 {GPU}"):
        submitted(plan_with(mine).profile, compute_type="g2-standard-4")


def configuration(folder, version, **keys):
    items = bundle(folder, kueue={"version": version}, **keys).items
    (text,) = items[Key("", "ConfigMap", "kueue-system", "kueue")].body["data"].values()
    return yaml.safe_load(text)


@pytest.mark.usefixtures("small_mirror")
def test_kueue_gets_only_the_feature_gates_that_its_release_knows(tmp_path):
    assert configuration(tmp_path, "v0.17.8")["featureGates"] == {"ReclaimablePods": False}
    assert configuration(tmp_path, "v0.17.0")["featureGates"]["TASReplaceNodeOnNodeTaints"] is False
    gates = configuration(tmp_path, "v0.19.2")["featureGates"]
    assert {"ReclaimablePods", "KueueDRAIntegration", "KueueDRARejectWorkloadsWhenDRADisabled"} < gates.keys()
    assert not any(gates.values())


@pytest.mark.usefixtures("small_mirror")
@pytest.mark.parametrize(("machine", "longest"), [("g2-standard-4", None), ("ct5lp-hightpu-4t", 120)])
def test_a_job_returns_soon_from_a_gang_timeout_where_nodes_may_take_hours(tmp_path, machine, longest):
    waiting = configuration(tmp_path, "v0.17.8", cluster_autoscaling=limits((machine, 16)))["waitForPodsReady"]
    assert waiting["requeuingStrategy"].get("backoffMaxSeconds") == longest
