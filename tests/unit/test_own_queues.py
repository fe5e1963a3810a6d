"""What the plan and the submit check say of users' own queues, one rule of Kueue's at a time."""

import json

import pytest

from gkenap.errors import Refused
from gkenap.jobs.preflight import preflight
from gkenap.jobs.spec import Job
from gkenap.profile import parse_profile
from tests.objects import obj
from tests.queue_samples import API, GKE, GPU, group, plan_with, queue
from tests.stacks import inline, plan

L4 = {GKE + "gke-accelerator": "nvidia-l4"}
SPOT, STANDARD = {GKE + "gke-spot": "true"}, {GKE + "gke-provisioning": "standard"}
TOLERATES_SPOT = {"tolerations": [{"key": GKE + "gke-spot", "operator": "Exists"}]}
PLENTY = {"cpu": 100, "memory": "1Ti", GPU: 8}
G2, N2 = {"compute_type": "g2-standard-4"}, {"compute_type": "n2-standard-4"}
CLASS, POOL = {"compute_class": "cheap"}, {"node_pool": "warm"}
ACCEPTED, NO_FLAVOR = "accepted in", "have at most 0"


def flavors(**specs):
    return [obj(API, "ResourceFlavor", name, spec=spec) for name, spec in specs.items()]


def in_order(**specs):
    """A queue with plenty of each of these flavors."""
    return [*flavors(**specs), *queue("q", "lab", group(**dict.fromkeys(specs, PLENTY)))]


def verdict(objects, job=G2, **keys):
    """The check's answer, from the Profile as it is stored."""
    profile = parse_profile(json.dumps(plan_with(objects, **keys).profile.to_dict()), "the Profile")
    (team,) = profile.teams.values()
    try:
        return f"{ACCEPTED} {preflight(Job(name='j', image='i', command='true', **job), profile, team).queue}"
    except Refused as refused:
        return str(refused)


@pytest.mark.parametrize(
    ("groups", "nodes", "expected"),
    [
        ([group(cpu={"cpu": 100, GPU: 0}, l4={"cpu": 4, GPU: 4})], 1, ACCEPTED),
        ([group(cpu={"cpu": 100, GPU: 0}, l4={"cpu": 4, GPU: 4})], 4, "the closest, l4, has at most 4 CPUs"),
        ([group(cpu={"cpu": 100}), group(l4={GPU: 4})], 4, ACCEPTED),
        ([group(cpu={"cpu": 100, GPU: 2}, l4={"cpu": 100, GPU: 2})], 4, f"at most 2 {GPU}"),
        ([group(cpu={"pods": 3}), group(l4={GPU: 4})], 4, "at most 3 pods"),
        ([group(cpu={"cpu": 100})], 1, f"{NO_FLAVOR} {GPU}"),
    ],
)
def test_one_flavor_holds_all_of_a_resource_group(groups, nodes, expected):
    assert expected in verdict([*flavors(cpu={}, l4={}), *queue("q", "lab", *groups)], G2 | {"num_nodes": nodes})


@pytest.mark.parametrize(
    ("tolerations", "expected"),
    [
        ([], NO_FLAVOR),
        ([{"key": "reserved", "value": "yes"}], ACCEPTED),
        ([{"key": "reserved", "operator": "Exists", "effect": "NoSchedule"}], ACCEPTED),
        ([{"operator": "Exists"}], ACCEPTED),
        ([{"key": "reserved", "value": "no"}], NO_FLAVOR),
        ([{"key": "reserved", "operator": "Exists", "effect": "NoExecute"}], NO_FLAVOR),
    ],
)
def test_a_flavors_tolerations_count_as_the_jobs(tolerations, expected):
    taint = {"key": "reserved", "value": "yes", "effect": "NoSchedule"}
    assert expected in verdict(in_order(l4={"nodeTaints": [taint], "tolerations": tolerations}))


@pytest.mark.parametrize(
    ("key", "effect", "expected"),
    [
        (GPU, "NoSchedule", ACCEPTED),
        (GPU, "NoExecute", NO_FLAVOR),
        ("other", "NoSchedule", NO_FLAVOR),
        ("other", "PreferNoSchedule", ACCEPTED),
    ],
)
def test_a_taints_effect_counts(key, effect, expected):
    assert expected in verdict(in_order(l4={"nodeTaints": [{"key": key, "value": "present", "effect": effect}]}))


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("v0.17.0", NO_FLAVOR),
        ("v0.17.5", NO_FLAVOR),
        ("v0.17.6", ACCEPTED),
        ("v0.18.1", NO_FLAVOR),
        ("v0.18.2", ACCEPTED),
        ("v0.19.0", ACCEPTED),
    ],
)
def test_older_releases_hold_a_flavor_to_the_labels_of_its_whole_group(version, expected):
    objects = in_order(a100={"nodeLabels": {GKE + "gke-accelerator": "nvidia-tesla-a100"}}, any={})
    assert expected in verdict(objects, kueue={"version": version})


@pytest.mark.parametrize(
    ("job", "labels", "more", "starts"),
    [
        (G2, L4, {}, True),
        (N2, L4, {}, False),
        (G2, {"kubernetes.io/arch": "arm64"}, {}, False),
        (G2, SPOT, {}, False),
        (G2, SPOT, TOLERATES_SPOT, True),
        (G2 | {"gke_nap_provisioning": "spot"}, SPOT, {}, True),
        (G2 | {"gke_nap_provisioning": "on-demand"}, SPOT, TOLERATES_SPOT, False),
        (G2, {GKE + "gke-spot": "false"}, {}, False),
        (G2, {GKE + "compute-class": "cheap"}, {}, False),
        (G2, {GKE + "gke-nodepool": "warm"}, {}, False),
        (G2, {GKE + "gke-nodepool": "system"}, {}, False),
        (G2, {"topology.kubernetes.io/zone": "us-central1-a"}, {}, True),
        (G2, {"topology.kubernetes.io/zone": "us-central1-f"}, {}, False),
        (G2, {"example.com/rack": "1"}, {}, True),
        (POOL, L4 | SPOT | {"gkenap/pool": "warm"}, {}, True),
        (POOL, STANDARD, {}, False),
        (CLASS, {"kubernetes.io/arch": "amd64"}, {}, True),
        (CLASS, {GKE + "gke-provisioning": "spot"}, {}, True),
        (CLASS, L4, {}, False),
        (CLASS, SPOT, TOLERATES_SPOT, False),
    ],
)
def test_the_flavor_that_kueue_takes_must_leave_the_job_a_node(job, labels, more, starts):
    # Kueue does not go on to the second flavor, which would do.
    answer = verdict(in_order(first={"nodeLabels": labels, **more}, second={}), job)
    assert (ACCEPTED if starts else "Kueue would give the job the flavor first, and then no node of") in answer


def test_one_node_must_have_the_labels_of_every_groups_flavor():
    specs = flavors(spot={"nodeLabels": SPOT, **TOLERATES_SPOT}, standard={"nodeLabels": STANDARD})
    answer = verdict([*specs, *queue("q", "lab", group(spot={GPU: 8}), group(standard={"cpu": 100}))])
    assert "could have its label cloud.google.com/gke-provisioning=standard" in answer


@pytest.mark.parametrize(
    ("nodes", "expected"), [(1, ACCEPTED), (2, ACCEPTED), (3, "the flavor spot"), (7, "at most 6")]
)
def test_a_job_borrows_from_the_nearest_cohort(nodes, expected):
    fungibility = {"whenCanBorrow": "TryNextFlavor"}
    objects = [
        *flavors(spot={"nodeLabels": SPOT}, l4={}),
        *queue("q", "lab", group(spot={GPU: 0}, l4={GPU: 1}), cohortName="near", flavorFungibility=fungibility),
        obj(API, "Cohort", "near", spec={"parentName": "root", "resourceGroups": [group(l4={GPU: 1})]}),
        obj(API, "Cohort", "root", spec={"resourceGroups": [group(spot={GPU: 6})]}),
    ]
    assert expected in verdict(objects, G2 | {"num_nodes": nodes})


RED = {"namespaceSelector": {"matchLabels": {"colour": "red"}}}
CHECKED = {"admissionChecksStrategy": {"admissionChecks": [{"name": "dws"}]}}
RING = [obj(API, "Cohort", name, spec={"parentName": parent}) for name, parent in ("ab", "ba")]


def lab(colour):
    return [obj("v1", "Namespace", "lab", metadata={"labels": {"colour": colour}})]


@pytest.mark.parametrize(
    ("spec", "others", "reason"),
    [
        ({"namespaceSelector": None}, [], "ClusterQueue q has no namespaceSelector"),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "x"}}}, [], "leaves out lab"),
        (RED, lab("blue"), "leaves out lab"),
        (RED, [obj("v1", "Namespace", "lab")], "leaves out lab"),
        ({"stopPolicy": "HoldAndDrain"}, [], "ClusterQueue q has the stopPolicy HoldAndDrain"),
        ({"cohortName": "a"}, RING, "form a ring"),
        ({"resourceGroups": [group(l4=PLENTY, typo=PLENTY)]}, [], "names the ResourceFlavor typo"),
        (CHECKED, [], "names the AdmissionCheck dws"),
    ],
)
def test_a_queue_that_admits_nothing_is_noted_and_passed_over(spec, others, reason):
    objects = [*flavors(l4={}), *others, *queue("q", "lab", group(l4=PLENTY), **spec)]
    assert any("lab/q admits nothing" in note and reason in note for note in plan_with(objects).notes)
    assert reason in verdict(objects)
    assert verdict([*objects, *queue("open", "lab", group(l4=PLENTY))]) == f"{ACCEPTED} open"


@pytest.mark.parametrize(
    ("spec", "others", "keys", "note"),
    [
        (RED, lab("red"), {}, ""),
        ({"stopPolicy": "None"}, [], {}, ""),
        (CHECKED, [obj(API, "AdmissionCheck", "dws")], {}, ""),
        (RED, [], {}, "only if something else gives that namespace the labels"),
        (CHECKED, [], {"apply_manifests": [inline(obj(API, "AdmissionCheck", "dws"))]}, "admits nothing without it"),
    ],
)
def test_a_queue_that_may_admit_takes_jobs(spec, others, keys, note):
    objects = [*flavors(l4={}), *others, *queue("q", "lab", group(l4=PLENTY), **spec)]
    assert ACCEPTED in verdict(objects, **keys)
    notes = [each for each in plan_with(objects, **keys).notes if "ClusterQueue q" in each]
    assert [note in each for each in notes] == ([True] if note else [])


@pytest.mark.parametrize(("team", "expected"), [("vision", ACCEPTED), ("speech", "leaves out team-vision")])
def test_a_teams_namespace_has_its_label(team, expected):
    selector = {"matchLabels": {"gkenap/team": team}}
    objects = [*flavors(l4={}), *queue("q", "team-vision", group(l4=PLENTY), namespaceSelector=selector)]
    assert expected in verdict(objects, teams={"vision": {}})


def test_generated_queues_store_none_of_the_fields_of_own_ones():
    (team,) = plan().profile.to_dict()["teams"].values()
    (stored,) = team["queues"]
    assert list(stored) == ["name", "cluster_queue", "quotas"]
    assert list(stored["quotas"]["cpu-only"]) == ["guaranteed", "maximum", "node_labels", "node_taints"]
