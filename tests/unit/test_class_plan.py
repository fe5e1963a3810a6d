"""Limits and compute classes: each comes to what GKE can create, or is refused with the reason."""

import re

import pytest

from gkenap.catalog.machines import catalog
from gkenap.catalog.offers import RESOURCE_NAME
from gkenap.config.load import parse_config
from gkenap.flavors import NodeRequest, flavors_of
from gkenap.install.classes import compute_class
from gkenap.plan.availability import unchecked_zones
from gkenap.plan.build import make_plan
from gkenap.plan.context import LiveCluster
from gkenap.plan.workload_policies import needed_policies, policy_for
from tests.objects import obj
from tests.stacks import config, inline, limits, plan, planned_bundle, refusal

A, B = ZONES = ["us-central1-a", "us-central1-b"]
A4X, A4X_MAX, TPU7X = "a4x-highgpu-4g", "a4x-maxgpu-4g-metal", "tpu7x-standard-4t"
H100, V6E, L4 = "a3-highgpu-8g", "ct6e-standard-4t", "g2-standard-4"
FLOOR = {"floor": {"machine_type": L4, "nodes": 2, "compute_class": "c"}}


def on(machine, **settings):
    return {"machine_type": machine} | settings


def a_class(*priorities, max_count=16, node_pools=None, **settings):
    classes = {"c": {"max_count": max_count, "priorities": list(priorities)} | settings}
    return {"cluster": {"zones": ZONES}, "compute_classes": classes, "node_pools": node_pools or {}}


def listed(machine, count, queued=False, **settings):
    (entry,) = limits((machine, count))["limits"]
    return {"cluster_autoscaling": {"limits": [entry | {"queued_provisioning": queued}], **settings}}


def spec_of(planned):
    return compute_class(planned.classes[0], planned.config)["spec"]


def placements(planned):
    """Each priority's zones, its reservation's zones, and its policy without the cluster's hash."""
    return [
        (
            rule.get("location", {}).get("zones"),
            rule.get("reservations", {}).get("specific", [{}])[0].get("zones"),
            re.sub("-[0-9a-f]{6}$", "", rule.get("placement", {}).get("policyName", "")),
        )
        for rule in spec_of(planned)["priorities"]
    ]


def live_plan(**accelerators):
    live = LiveCluster(True, {"cpu": 10**7, "memory": 10**8, **accelerators}, "1.36.0-gke.1")
    return plan(live, cluster={"existing": True}, cluster_autoscaling={})


@pytest.mark.parametrize(
    ("keys", "expected", "has_placement"),
    [
        (a_class(on(H100)), [(None, None, "")], False),
        (a_class(on(H100), zones=[A, B, A]), [([A], None, ""), ([B], None, "")], False),
        (a_class(on(V6E, capacity="spot"), topology="4x4", zones=ZONES), [([A], None, ""), ([B], None, "")], False),
        (a_class(on(H100), zones=ZONES, active_migration=True), [(ZONES, None, "")], False),
        (
            a_class(on(V6E), topology="4x4", zones=ZONES, active_migration=True),
            [([A], None, ""), ([B], None, "")],
            False,
        ),
        (
            a_class(
                on(H100, reservation="r"),
                on(H100, capacity="spot", placement_policy="near"),
                zones=ZONES,
                active_migration=True,
            ),
            [(None, None, ""), ([A], None, "near"), ([B], None, "near")],
            True,
        ),
        (a_class(on(H100, reservation="r", zones=[B]), zones=ZONES), [(None, [B], "")], False),
        (a_class(on(H100, reservation=f"projects/p/zones/{B}/reservations/r"), zones=ZONES), [(None, [B], "")], False),
        (a_class(on(H100, reservation="projects/acme/reservations/r"), zones=ZONES), [(None, None, "")], False),
        (a_class(on(TPU7X)), [(None, None, "")], False),
        (a_class(on(TPU7X), topology="2x2x2", zones=ZONES), [([A], None, "ml-2x2x2"), ([B], None, "ml-2x2x2")], True),
        (a_class(on(TPU7X, placement_policy="mine"), topology="2x2x2"), [(None, None, "mine")], True),
        (a_class(on(V6E, placement_policy="mine"), topology="4x4"), [(None, None, "mine")], True),
        (a_class(on(A4X, reservation="r"), max_count=72, zones=[A]), [(None, [A], "ml-1x72")], True),
        (a_class({"machine_family": "a4x", "reservation": "r"}, max_count=72), [(None, None, "ml-1x72")], True),
        (
            a_class(on("a4-highgpu-8g", capacity="flex-start", placement_policy="near")),
            [(None, None, "near")],
            True,
        ),
    ],
)
def test_a_priority_has_zones_and_a_policy_that_gke_can_create_a_pool_with(keys, expected, has_placement):
    planned = plan(**keys)
    assert placements(planned) == expected
    assert planned.profile.flavors["c"].has_placement == has_placement


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (listed(A4X, 8), "is 8, which is not a whole number of NVLink domains of 72 accelerators"),
        (listed(A4X, 100), "use 72 or 144"),
        (listed(A4X, 72, autoprovisioning_cpu_max=2000), "(18 machines at once) beside the system pool needs 2520 +"),
        (a_class(on(A4X, reservation="r"), max_count=8), "NVLink domains of 72 accelerators\n  fix: use 72"),
        (listed(A4X_MAX, 72), "does not work with NAP or autoscaling\n  fix: move it to node_pools"),
        (a_class(on(A4X_MAX, reservation="r"), max_count=72), f"priorities[0]: {A4X_MAX} does not work with NAP"),
        (listed("ct6e-standard-8t", 16, queued=True), "is for TPU slices of several hosts"),
        (listed("ct5p-hightpu-4t", 4, queued=True), "which queued provisioning needs, has 8 chips"),
        (listed("ct3p-hightpu-4t", 8), "slice has 16 chips\n  fix: use 16 or more"),
        (a_class(on("e2-standard-4", placement_policy="near")), "GKE places no e2 machines by a policy"),
        (a_class({"machine_family": "n1", "placement_policy": "near"}), "GKE places no n1 machines"),
        (a_class(on("ct5lp-hightpu-4t", placement_policy="near"), topology="4x4"), "GKE places no ct5lp machines"),
        (a_class(on(H100, capacity="flex-start", placement_policy="near")), f"does not place flex-start {H100}"),
        (a_class(on(H100, placement_policy="regions/r/resourcePolicies/near")), "is not a policy's name"),
        (a_class(on(H100, reservation="projects/p/reservations/r"), zones=ZONES), "with the reservation's one zone"),
        (a_class(*[on(L4)] * 501, zones=ZONES), "come to 1002, with one for each zone"),
    ],
)
def test_what_gke_could_never_create_is_refused(keys, expected):
    assert expected in refusal(plan, **keys)


@pytest.mark.parametrize("keys", [listed(A4X_MAX, 8), a_class(on(A4X_MAX, reservation="r"), max_count=8)])
def test_a4x_max_under_nap_is_not_also_asked_for_whole_domains(keys):
    assert refusal(plan, **keys).count("fix:") == 1


@pytest.mark.parametrize(
    ("keys", "topologies"),
    [
        (listed(H100, 16), []),
        (listed(V6E, 32), []),
        (listed("ct5p-hightpu-4t", 8, queued=True), []),
        (listed(TPU7X, 4), []),
        (listed(TPU7X, 32), ["2x2x2", "2x2x4", "2x4x4"]),
        (listed(TPU7X, 32, autoprovisioning_cpu_max=1000), ["2x2x2", "2x2x4"]),
        (listed(TPU7X, 8, queued=True), ["2x2x2"]),
        (listed(A4X, 144), ["1x72"]),
    ],
)
def test_a_listed_machine_has_a_policy_for_each_shape_that_it_can_hold(keys, topologies):
    flavors = plan(**keys).profile.flavors.values()
    assert [shape for flavor in flavors for shape in flavor.workload_policies] == topologies


def test_a_whole_pod_of_tpus_has_a_policy_for_each_size_and_not_for_each_shape():
    policies = plan(**listed(TPU7X, 9216)).profile.flavors[TPU7X].workload_policies
    assert {"4x4x64", "8x16x16", "16x24x24"} <= policies.keys() and "4x4x576" not in policies
    assert len(policies) < 200
    assert len(live_plan(tpu7x=100_000).profile.flavors[TPU7X].workload_policies) < 50


def test_a_class_and_a_limit_of_one_shape_share_a_policy():
    planned = plan(**a_class(on(TPU7X), topology="2x2x2") | listed(TPU7X, 16))
    policies = needed_policies(planned.profile.flavors.values(), planned.classes[0].workload_policies)
    assert [policy.topology for policy in policies] == ["2x2x2", "2x2x4"]
    assert spec_of(planned)["priorities"][0]["placement"] == {"policyName": policies[0].name}


def test_policies_names_are_valid_and_differ_between_the_clusters_of_a_region():
    clusters = [("ml", "us-central1"), ("ml", A), ("ml", B), ("m" * 39 + "a", A), ("m" * 39 + "b", A)]
    configs = [parse_config(config({"name": name, "location": location})) for name, location in clusters]
    names = {policy_for(each, catalog()[TPU7X], "16x24x24").name for each in configs}
    assert len(names) == len(clusters) and all(re.fullmatch(RESOURCE_NAME, name) for name in names)


def test_a_stack_given_by_kubeconfig_makes_no_policy_so_its_class_names_one():
    def by_kubeconfig(keys):
        return make_plan(parse_config(config() | keys | {"cluster": {"name": "ml", "context": "theirs"}}))

    assert "--accelerator-topology=2x2x2" in refusal(by_kubeconfig, a_class(on(TPU7X), topology="2x2x2"))
    named = by_kubeconfig(a_class(on(TPU7X, placement_policy="mine"), topology="2x2x2") | listed(TPU7X, 16))
    assert placements(named) == [(None, None, "mine")]
    assert needed_policies(named.profile.flavors.values(), named.classes[0].workload_policies) == []


@pytest.mark.parametrize(
    ("keys", "flavor"), [(listed(A4X, 144), A4X), (a_class(on(A4X, reservation="r"), max_count=144), "c")]
)
def test_caps_quota_and_cost_follow_whole_nvlink_domains(keys, flavor):
    # Room for 30 machines is room for one domain.
    scaling = keys.get("cluster_autoscaling", limits()) | {"autoprovisioning_cpu_max": 30 * 140 + 12}
    planned = plan(**keys | {"cluster_autoscaling": scaling, "prices": {A4X: {"usd_hour": 10}}})
    granted = planned.profile.flavors[flavor]
    assert (granted.slots, granted.quota["nvidia.com/gpu"]) == (18, 72)
    assert [(line.machines, line.usd_hour) for line in planned.cost if line.machine == A4X] == [(18, 180)]


def test_entries_of_one_machine_type_add_up_to_a_domain():
    planned = plan(cluster_autoscaling=limits((A4X, 32), (A4X, 40)))
    assert planned.limits.maximums["nvidia-gb200"] == 72
    assert any("has no RDMA NICs" in note and "`rdma: true`" in note for note in planned.notes)


@pytest.mark.parametrize(
    ("limit", "slots", "note"),
    [
        ({"nvidia-gb200": 100}, [18], "has no RDMA NICs"),
        ({"nvidia-gb200": 68}, [], "No whole NVLink domain fits the live nvidia-gb200 limit"),
        ({"nvidia-gb300": 72}, [], f"{A4X_MAX} does not work with NAP"),
    ],
)
def test_a_live_limit_offers_only_what_nap_can_create(limit, slots, note):
    planned = live_plan(**limit)
    assert [flavor.slots for flavor in planned.profile.flavors.values() if flavor.kind == "machine"] == slots
    assert note in " ".join(planned.notes)


def test_a_class_lists_only_the_pools_that_autoscale_and_counts_them_all():
    pools = FLOOR | {"grows": {"machine_type": L4, "max_nodes": 3, "compute_class": "c"}}
    planned = plan(**a_class({"node_pool": "floor"}, on(L4), node_pools=pools))
    assert [rule.get("nodepools") for rule in spec_of(planned)["priorities"]] == [None, ["grows"]]
    flavor = planned.profile.flavors["c"]
    assert (flavor.slots, flavor.pools) == (16 + 2 + 3, ["floor", "grows"])


@pytest.mark.parametrize("nap", [True, False])
def test_a_class_of_fixed_pools_has_no_priorities_and_buys_nothing(nap):
    keys = a_class({"node_pool": "floor"}, max_count=None, node_pools=FLOOR)
    spec = spec_of(plan(**keys, cluster_autoscaling=limits(enabled=nap)))
    assert (spec["priorities"], spec["whenUnsatisfiable"]) == ([], "DoNotScaleUp")
    # GKE calls it unhealthy if this is off, or if it is on and NAP is not.
    assert spec["nodePoolAutoCreation"] == {"enabled": nap}


def test_an_rdma_class_takes_a_static_pool_in_its_zone():
    pool = on("a4-highgpu-8g", nodes=2, reservation="r", rdma=True, zones=[A])
    keys = a_class({"node_pool": "p"}, on("a4-highgpu-8g", capacity="spot"), rdma=True, node_pools={"p": pool})
    keys["nccl_gib_plugin"] = {"install": True}
    keys["compute_classes"]["c"]["zones"] = [A]
    flavor = plan(**keys).profile.flavors["c"]
    assert (flavor.slots, flavor.rdma_nics) == (4, 8)
    keys["compute_classes"]["c"]["zones"] = [B]
    assert "an RDMA network is in one zone" in refusal(plan, **keys)


@pytest.mark.parametrize(
    ("machine", "settings", "nics", "gpu_direct"),
    [("a4-highgpu-8g", {}, 8, "rdma"), (V6E, {"topology": "4x4"}, 2, None), (TPU7X, {"topology": "2x2x2"}, 2, None)],
)
def test_an_rdma_class_gets_gkes_networks_and_for_gpus_its_gib(machine, settings, nics, gpu_direct):
    planned = plan(**a_class(on(machine, capacity="spot"), rdma=True, zones=[A], **settings))
    spec = spec_of(planned)
    (rule,) = spec["priorities"]
    assert (rule["acceleratorNetworkProfile"], rule.get("gpuDirect")) == ("auto", gpu_direct)
    assert spec["nodePoolConfig"] == {"dra": {"networking": {"enabled": True}}}
    assert planned.profile.flavors["c"].rdma_nics == nics


def test_a_class_may_hold_a4x_max_in_a_static_pool():
    pool = on(A4X_MAX, nodes=2, reservation="r", rdma=True)
    keys = a_class({"node_pool": "p"}, max_count=None, rdma=True, node_pools={"p": pool})
    planned = plan(**keys, asapd_lite={"install": True})
    assert (planned.profile.flavors["c"].slots, planned.profile.flavors["c"].rdma_nics) == (2, 8)
    assert "nodePoolConfig" not in spec_of(planned)


@pytest.mark.parametrize(
    ("machine", "migrates", "driver"),
    [(L4, False, "default"), ("g4-standard-48", False, "latest"), ("g4-standard-48", True, "default")],
)
def test_a_class_asks_for_its_gpus_driver(machine, migrates, driver):
    (rule,) = spec_of(plan(**a_class(on(machine), active_migration=migrates)))["priorities"]
    assert rule["gpu"]["driverVersion"] == driver


def test_the_note_on_zones_lists_those_of_the_stacks_accelerators():
    t4 = {"machine_types": {"t4": {"base": "n1-standard-8", "accelerator": "nvidia-tesla-t4", "accelerator_count": 1}}}
    machines = plan(**t4, cluster_autoscaling=limits((L4, 1), (V6E, 4), ("t4", 1), ("n2-standard-8", 1))).machines
    (note,) = unchecked_zones(machines, "us-central1")
    assert f"machine-types list --filter='name=({V6E} {L4}) AND zone~^us-central1-'" in note
    assert "accelerator-types list --filter='name=(nvidia-tesla-t4) AND" in note
    assert any("machine-types list" in note for note in plan().notes)
    assert unchecked_zones([catalog()["n2-standard-8"]], "us-central1") == []


@pytest.mark.parametrize(
    ("rule", "lacking"),
    [
        ({"machineType": "a3-highgpu-1g"}, "nvidia-h100-80gb"),
        ({"machineFamily": "a4"}, "nvidia-b200"),
        ({"tpu": {"type": "tpu7x"}}, "tpu7x"),
        ({"gpu": {"type": "nvidia-l4"}}, ""),
        ({"machineFamily": "n2"}, ""),
        ("nonsense", ""),
    ],
)
def test_a_class_in_the_users_manifests_gets_a_note(rule, lacking, small_mirror, tmp_path):
    spec = {"nodePoolAutoCreation": {"enabled": True}, "priorities": [rule]}
    theirs = inline(obj("cloud.google.com/v1", "ComputeClass", "theirs", spec=spec))
    planned, _ = planned_bundle(tmp_path, **a_class(on(L4)), apply_manifests=[theirs])
    (note,) = (note for note in planned.notes if "ComputeClass" in note)
    assert "ComputeClass theirs" in note and "`compute_classes`" in note
    assert re.findall(r"no limit for ([\w-]+)", note) == ([lacking] if lacking else [])


@pytest.mark.parametrize("second", [V6E, "ct5lp-hightpu-4t"])
def test_a_pod_of_a_class_of_tpu_pools_names_its_accelerator_and_topology(second):
    pools = {name: on(machine, topology="4x4", max_nodes=4) for name, machine in {"p": V6E, "q": second}.items()}
    keys = a_class({"node_pool": "p"}, {"node_pool": "q"}, max_count=None, topology="4x4", node_pools=pools)
    flavor, nodes = flavors_of(plan(**keys).profile)["c"], NodeRequest(catalog()[V6E], topology="4x4")
    selector, key = flavor.node_selector(nodes), "cloud.google.com/gke-tpu-accelerator"
    assert selector["cloud.google.com/gke-tpu-topology"] == "4x4"
    assert (selector.get(key), key in str(flavor.affinity(nodes))) == (
        ("tpu-v6e-slice", False) if second == V6E else (None, True)
    )
