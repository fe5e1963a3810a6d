"""Where a job's machines are: one zone, a compact pool, or the zone that it names."""

import re

import pytest

from gkenap.kube import labels
from gkenap.kube.fields import mappings_at
from tests.networks import fast_jobset
from tests.stacks import limits, plan, refusal
from tests.unit.cli.jobs import A, B, placed, pod_of

LISTED = limits(
    *(("a3-highgpu-8g", 8 * 100), ("a4-highgpu-8g", 16), ("g2-standard-48", 16), ("ct6e-standard-4t", 32)),
    ("n2-standard-16", 4),
)
LISTED["limits"] += [
    {"autoprovisioning_machine_type": name, "autoprovisioning_max_count": 32, "queued_provisioning": True}
    for name in ("a2-highgpu-8g", "ct5p-hightpu-4t")
]
L4 = {"machine_type": "g2-standard-4"}
STACK = plan(
    cluster={"zones": [A, B]},
    cluster_autoscaling=LISTED,
    compute_classes={
        "one": {"max_count": 4, "priorities": [L4]},
        "fallback": {"max_count": 4, "priorities": [L4 | {"capacity": "spot"}, L4]},
        "two-zones": {"max_count": 4, "zones": [A, B], "priorities": [L4]},
        "uneven": {"max_count": 4, "zones": [B], "priorities": [L4]},
    },
    node_pools={
        "floor": L4 | {"nodes": 1, "zones": [A], "compute_class": "uneven"},
        "split": {"machine_type": "g2-standard-8", "nodes": 4, "zones": [A, B]},
        "grows": {"machine_type": "g2-standard-12", "max_nodes": 4, "zones": [A, B]},
    },
)


def held_by(**flags):
    spec = pod_of(STACK, **{"num_nodes": 2} | flags)
    terms = mappings_at(spec, "affinity", "podAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return {
        *(["group"] if labels.PLACEMENT_GROUP in spec["nodeSelector"] else []),
        *filter(None, [spec["nodeSelector"].get(labels.ZONE)]),
        *(term["topologyKey"] for term in terms),
    }


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"compute_type": "h100-8"}, {"group"}),
        ({"compute_type": "h100-8", "gke_nap_provisioning": "spot"}, {"group"}),
        ({"compute_type": "h100-8", "num_nodes": 95}, {"group"}),
        ({"compute_type": "h100-8", "num_nodes": 96}, {labels.ZONE}),
        ({"compute_type": "h100-8", "num_nodes": 1}, set()),
        ({"compute_type": "h100-8", "zone": B.upper()}, {"group", B}),
        ({"compute_type": "h100-8", "zone": "any"}, set()),
        ({"compute_type": "h100-8", "placement_policy": "None"}, {labels.ZONE}),
        ({"compute_type": "h100-8", "placement_policy": "off"}, {labels.ZONE}),
        ({"compute_type": "h100-8", "placement_policy": "mine"}, {labels.ZONE}),
        ({"compute_type": "h100-8", "gke_nap_reservation": "ours"}, set()),
        ({"compute_type": "h100-8", "gke_nap_provisioning": "flex-start"}, {labels.ZONE}),
        ({"compute_type": "b200-8", "gke_nap_provisioning": "flex-start"}, {"group"}),
        ({"compute_type": "h100-8", "gpus": 2}, {labels.ZONE}),
        ({"compute_type": "a100-8"}, set()),
        ({"compute_type": "e2-standard-4"}, {labels.ZONE}),
        ({"compute_type": "c3-standard-8"}, {"group"}),
        ({"compute_type": "n2-standard-16", "cpu": 2}, {labels.ZONE}),
        ({"compute_type": "v6e-16", "num_nodes": None}, set()),
        ({"compute_type": "v6e-16", "num_nodes": None, "num_slices": 2}, {labels.ZONE}),
        ({"compute_class": "one"}, {"group"}),
        ({"compute_class": "fallback"}, {labels.ZONE}),
        ({"compute_class": "fallback", "zone": A}, {A}),
        ({"compute_class": "two-zones"}, {labels.ZONE}),
        ({"compute_class": "uneven"}, {B}),
        ({"compute_class": "uneven", "num_nodes": 5}, set()),
        ({"node_pool": "grows", "num_nodes": 4}, {labels.ZONE}),
        ({"node_pool": "split", "num_nodes": 3}, set()),
    ],
)
def test_what_keeps_a_gang_together(flags, expected):
    assert held_by(**flags) == expected


def test_a_gang_that_cannot_be_in_one_zone_is_told():
    placement = placed(STACK, node_pool="split", num_nodes=3)
    assert "in several zones" in str(placement)
    assert any("No one zone of split holds it" in note for note in placement.notes)


def test_pods_are_drawn_to_a_label_that_they_have_themselves(submit):
    template = submit("--compute-type v6e-16 --num-slices 2")["spec"]["replicatedJobs"][0]["template"]["spec"]
    spec = pod_of(STACK, compute_type="e2-standard-4", num_nodes=2)
    (term,) = spec["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert term["labelSelector"]["matchLabels"].items() <= template["template"]["metadata"]["labels"].items()
    assert "nodeAffinity" in spec["affinity"]


def test_a_group_is_one_jobs_and_one_kind_of_machines():
    def group(**flags):
        return pod_of(STACK, **{"compute_type": "h100-8", "num_nodes": 2} | flags)["nodeSelector"][
            labels.PLACEMENT_GROUP
        ]

    others = [group(name="other"), group(gke_nap_provisioning="spot"), group(zone=A), group(compute_type="l4-4")]
    assert group() == group(read_use=list) == group(num_nodes=4)
    assert len({group(), *others}) == 5
    assert re.fullmatch("[a-z][-a-z0-9]{0,38}[a-z0-9]", group())


def test_each_submit_of_a_flex_start_job_gets_new_nodes():
    flags = {"compute_type": "h100-8", "gke_nap_provisioning": "flex-start", "read_use": list}
    first, second = pod_of(STACK, **flags), pod_of(STACK, **flags)
    assert first["nodeSelector"][labels.LEASE] != second["nodeSelector"][labels.LEASE]
    assert {"key": labels.LEASE, "value": first["nodeSelector"][labels.LEASE]}.items() <= next(
        each for each in first["tolerations"] if each["key"] == labels.LEASE
    ).items()
    assert labels.LEASE not in pod_of(STACK, compute_type="a100-8")["nodeSelector"]


def test_a_flex_start_gang_takes_queued_provisioning_or_is_told():
    both = limits(("a2-highgpu-8g", 32))
    both["limits"] += [both["limits"][0] | {"autoprovisioning_max_count": 16, "queued_provisioning": True}]
    flags = {"compute_type": "a100-8", "gke_nap_provisioning": "flex-start"}
    assert placed(plan(cluster_autoscaling=both), num_nodes=2, **flags).hardware.flavor.queued
    assert "come one by one" in " ".join(placed(plan(cluster_autoscaling=both), num_nodes=3, **flags).notes)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"compute_type": "h100-8", "zone": "us-central1-c"}, f"has nodes only in {A}, {B}"),
        ({"compute_type": "h100-8", "zone": "us-central1"}, "must be a zone"),
        ({"compute_class": "uneven", "zone": A, "num_nodes": 2}, "has room for 1 there"),
        ({"node_pool": "split", "zone": A, "num_nodes": 3}, "use --num-nodes 2"),
        ({"compute_type": "h100-8", "zone": A, "gke_nap_reservation": f"projects/p/zones/{B}/reservations/r"}, B),
        ({"compute_type": "e2-standard-4", "placement_policy": "near"}, "NAP cannot place e2-standard-4"),
        ({"compute_type": "h100-8", "placement_policy": "near", "gke_nap_provisioning": "flex-start"}, "flex-start"),
        ({"compute_type": "a100-8", "placement_policy": "near"}, "cannot be used with queued provisioning"),
        ({"compute_type": "h100-8", "placement_policy": "near", "num_nodes": 97}, "use --num-nodes 95"),
        ({"compute_type": "v6e-4", "num_slices": 2}, "GKE joins only slices of several hosts"),
        ({"compute_type": "v5p-16", "num_slices": 2}, "gives a job one slice"),
        ({"compute_type": "v5p-8"}, "asks for a slice of one host"),
    ],
    ids=str,
)
def test_what_gke_cannot_place_is_refused(flags, message):
    assert message in refusal(placed, STACK, **flags)


@pytest.mark.parametrize(("gpus", "wishes"), [(72, []), (144, ["preferredDuringSchedulingIgnoredDuringExecution"])])
def test_an_a4x_gang_is_not_tied_to_a_domain_that_others_may_have_filled(gpus, wishes):
    planned = plan(cluster_autoscaling=limits(("a4x-highgpu-4g", gpus)))
    flags = {"compute_type": "gb200-4", "num_nodes": 10, "gke_nap_reservation": "r"}
    assert list(pod_of(planned, **flags).get("affinity", {}).get("podAffinity", {})) == wishes
    assert any("18 at a time" in note for note in placed(planned, **flags).notes)


@pytest.mark.parametrize("name", ["none", "COMPACT"])
def test_a_stacks_placement_policy_is_a_name(name):
    assert "must name a resource policy" in refusal(plan, node_pools={"p": L4 | {"nodes": 1, "placement_policy": name}})


def test_a_zone_is_held_to_the_region_where_the_cluster_names_none():
    anywhere = plan(cluster={"zones": []})
    assert pod_of(anywhere, compute_type="g2-4", zone="us-central1-f")["nodeSelector"][labels.ZONE] == "us-central1-f"
    assert "the cluster is in us-central1" in refusal(placed, anywhere, compute_type="g2-4", zone="us-east1-b")


def test_a_mount_may_not_hide_the_fast_network():
    assert "would cover /run/tcpx" in refusal(fast_jobset, "high", mount=["gs://b:/run/tcpx"])
    assert "would cover /usr/local/gib" in refusal(fast_jobset, "ultra", mount=["gs://b:/usr/local/gib"])
