"""What a check that passes decides: whose jobs go, what is held for the rest, and what the user is told."""

from dataclasses import replace
from textwrap import wrap

import pytest

from gkenap.change.facts import Site
from gkenap.change.names import lasting_names
from gkenap.change.record import Declared, Steps, Unsettled
from gkenap.errors import Blocked
from gkenap.kube.objects import Key, key_of
from tests.objects import obj
from tests.stacks import inline, refusal
from tests.unit.change.builders import BY_KUBECONFIG, EXISTING, KUEUE, B, World, claim, job, l4s, node

pytestmark = pytest.mark.usefixtures("small_mirror")

NO_SPEECH = {"teams": {"speech": None}}
RENAMED = {"teams": {"speech": None, "audio": {"namespace": "team-speech"}}}
TRAIN = Declared("jobset.x-k8s.io/v1alpha2", "JobSet", "team-speech", "train")
QUEUE = Key("kueue.x-k8s.io", "LocalQueue", "team-speech", "default")
ELSEWHERE = {"cluster": {"name": "other"}}


def cluster_queues(world):
    return {key.name for key in world.objects if key.kind == "ClusterQueue" and "." not in key.name}


def test_a_second_up_decides_nothing_new():
    world = World().up().add(*job(), *job("floor", name="other"), claim())
    verdict = world.judge()
    assert (verdict.record, verdict.unsettled, verdict.steps) == (world.record, Unsettled(), Steps())


def test_confirming_deletes_only_the_jobs_that_could_not_go_on():
    world = World().up().add(*job(pods=3), *job(name="small"), *job("floor", name="restarts"))
    steps = world.judge(l4s(2) | {"node_pools": {"floor": {"disk_size_gb": 200}}}, confirmed=True).steps
    assert steps.delete_jobs == [TRAIN]
    assert "would interrupt JobSet team-speech/restarts" in steps.summary[-1]


def test_obstacles_and_losses_are_refused_together():
    world = World().up().add(*job(), obj("v1", "Namespace", "team-old"))
    said = refusal(world.judge, {"teams": {"speech": None, "old": {}}})
    assert "already has Namespace team-old" in said
    assert "would delete JobSet team-speech/train" in said


def test_a_file_that_has_become_empty_deletes_nothing_in_silence(tmp_path):
    file = tmp_path / "own.yaml"
    file.write_text(inline(obj("v1", "ConfigMap", "settings", "default"))["content"])
    world = World({"apply_manifests": [{"source": "own.yaml"}]}, folder=tmp_path).up()
    file.write_text("")
    assert "own.yaml becoming empty: would delete ConfigMap default/settings" in refusal(world.judge)
    assert [each.name for each in world.judge({"apply_manifests": []}).unsettled.objects] == ["settings"]


def test_a_kind_that_the_cluster_does_not_serve_is_refused_unless_something_may_bring_it():
    world, widget = World().up(), obj("example.com/v1", "Widget", "w", "default")
    world.unserved = frozenset({("example.com/v1", "Widget")})
    assert "Widget in example.com/v1: is not served" in refusal(world.judge, {"apply_manifests": [inline(widget)]})
    world.judge({"apply_manifests": [inline(widget, depends_on=["kueue"])]})


def test_an_old_gke_version_is_refused_and_another_vendors_is_not():
    world = World().up()
    world.version = "v1.27.0-gke.1"
    assert "and the cluster runs v1.27.0-gke.1" in refusal(world.judge, l4s(8))
    world.version = "v1.27.0"
    world.judge(l4s(8))


def test_a_lowered_limit_keeps_room_for_running_jobs_until_they_end():
    running = [*job(pods=2), *job(pods=2, name="other")]
    world = World().up().add(*running)
    before, lowered = world.plan.profile.limits, world.proposal(l4s(2)).profile.limits
    assert (before["nvidia-l4"], lowered["nvidia-l4"]) == (4, 2)
    assert world.up(l4s(2)).plan.profile.limits["nvidia-l4"] == 4
    assert world.plan.profile.limits["cpu"] == lowered["cpu"] + 2 * 4
    assert world.verdict.steps.summary[-1].startswith("Jobs hold more of g2-standard-4 than its new limit")
    assert world.up().plan.profile.limits["nvidia-l4"] == 4

    for body in running:
        del world.objects[key_of(body)]
    assert world.up().plan.profile.limits == lowered
    assert world.record.held == {}


def test_no_room_is_kept_for_jobs_that_fit_or_that_the_user_gave_up():
    assert World().up().add(*job(pods=2)).judge(l4s(2)).record.held == {}
    assert World().up().add(*job(pods=3)).judge(l4s(2), confirmed=True).record.held == {}


def test_a_job_keeps_its_account_when_the_stack_goes_from_existing_to_a_kubeconfig():
    world = World(EXISTING, l4s(4)).up()
    account = world.plan.profile.teams["speech"].service_account
    running, key = job(serviceAccountName=account), Key("", "ServiceAccount", "team-speech", account)
    world.add(*running).up(BY_KUBECONFIG)
    assert world.plan.profile.teams["speech"].service_account != account
    assert world.record.former_accounts == {"team-speech": [account]}
    assert (key in world.objects, key._replace(namespace="team-vision") in world.objects) == (True, False)

    for body in running:
        del world.objects[key_of(body)]
    assert key not in world.up().objects


def test_a_renamed_team_keeps_the_queues_that_its_jobs_hold():
    world = World().up().add(*job(), *job("h100", name="large"))
    before = set(world.objects)
    assert set(world.up(RENAMED).objects) == before
    assert world.verdict.steps == Steps(["Team audio: renamed from speech"])
    assert [queue.cluster_queue for queue in world.plan.profile.teams["audio"].queues] == [
        "speech",
        "speech.h100",
        "speech.floor",
    ]
    assert cluster_queues(world.up({"teams": {"speech": {"namespace": "new"}}})) == {"vision", "speech", "speech-2"}
    assert world.objects[QUEUE]["spec"] == {"clusterQueue": "speech"}


def test_two_teams_swap_names_and_no_queue_changes_hands():
    world = World().up().add(*job(), *job(team="vision", name="other"))
    world.up({"teams": {"speech": {"namespace": "team-vision"}, "vision": {"namespace": "team-speech"}}})
    assert (world.objects[QUEUE]["spec"], world.verdict.steps.replace) == ({"clusterQueue": "speech"}, [])


@pytest.mark.parametrize(
    ("teams", "earlier", "names"),
    [
        ({"one": "b"}, {"one": "a"}, {"one": "a"}),
        ({"two": "a"}, {"one": "a"}, {"two": "a"}),
        ({"one": "b", "two": "a", "three": "a-2"}, {"one": "a"}, {"one": "a", "two": "a-3", "three": "a-2"}),
    ],
    ids=["renamed", "its namespace has gone", "the next number is a team"],
)
def test_lasting_names(teams, earlier, names):
    assert lasting_names(teams, earlier) == names


def test_a_local_queue_that_leads_elsewhere_is_made_again_and_its_job_stays(tmp_path):
    flavor = {"name": "g2-standard-4", "resources": [{"name": name, "nominalQuota": 8} for name in ("cpu", "nvidia.com/gpu")]}  # fmt: skip
    queues = [
        obj(KUEUE, "ResourceFlavor", "g2-standard-4"),
        obj(KUEUE, "ClusterQueue", "all", spec={"namespaceSelector": {}, "resourceGroups": [{"flavors": [flavor]}]}),
        obj(KUEUE, "LocalQueue", "default", "team-speech", spec={"clusterQueue": "all"}),
    ]
    (tmp_path / "queues.yaml").write_text(inline(*queues)["content"])
    world, own = World(folder=tmp_path).up(), {"kueue": {"config_path": "queues.yaml"}}
    steps = world.add(*job(state="queued")).judge(own).steps
    assert (steps.replace, steps.delete_jobs) == ([QUEUE], [])
    assert "removing ClusterQueue speech: would strand" in refusal(world.add(*job()).judge, own)


def test_what_an_interrupted_removal_took_is_restored_when_the_edit_is_undone():
    world = World().up()
    removing = world.judge(NO_SPEECH)
    world.record, world.unsettled = removing.record, removing.unsettled
    del world.objects[QUEUE]
    verdict = world.up().verdict
    assert (verdict.steps.replace, verdict.record.restored) == ([QUEUE], {str(QUEUE): "this-run"})
    assert (world.up().verdict.steps, world.record.restored) == (Steps(), {str(QUEUE): "this-run"})


def test_an_interrupted_removal_is_weighed_again():
    world = World().up()
    removing = world.judge(NO_SPEECH)
    world.record, world.unsettled = removing.record, removing.unsettled
    assert "would delete volume team-speech/data" in refusal(world.add(claim()).judge, NO_SPEECH)


def test_a_namespace_that_becomes_an_existing_one_is_released_and_can_be_taken_back():
    world = World().up().add(claim()).up({"teams": {"speech": {"existing_namespace": True}}})
    assert world.record.released == world.up().record.released == ["team-speech"]
    assert world.up({"teams": {"speech": {"existing_namespace": None}}}).record.released == []


def test_a_pool_that_has_grown_is_resized_when_its_size_is_fixed():
    world = World({"node_pools": {"floor": {"nodes": None, "max_nodes": 4}}}).up()
    fixed = {"node_pools": {"floor": {"nodes": 2, "max_nodes": None}}}
    assert world.add(node("a", "floor"), node("b", "floor", zone=B)).judge(fixed).steps.resize == {}
    assert world.add(node("c", "floor"), node("d", "floor", zone=B)).judge(fixed).steps.resize == {"floor": 1}


def test_replacing_the_cluster_costs_all_that_is_in_it():
    world = World().up()
    assert world.judge(ELSEWHERE, relation="replaced").steps.summary == [
        "The stack leaves the cluster ml (us-central1), and is made anew in other (us-central1)."
    ]
    world.add(*job(), claim(namespace="default"), obj("v1", "Secret", "key", "default"))
    world.add(obj("v1", "Secret", "own", "kube-system"), obj("v1", "Secret", "own", "kueue-system"))
    assert refusal(world.judge, ELSEWHERE, relation="replaced").startswith(
        "replacing the cluster (name ml -> other): "
        "would delete JobSet team-speech/train, volume default/data, Secret default/key\n"
    )
    assert world.judge(ELSEWHERE, relation="replaced", confirmed=True).steps.delete_jobs == [TRAIN]


@pytest.mark.parametrize(
    ("record", "says"),
    [({"protected": True}, "deletion_protection: is true"), ({"format": 1}, "in the same run as an upgrade")],
)
def test_no_confirmation_replaces_a_cluster_that_is_protected_or_not_yet_upgraded(record, says):
    world = World().up()
    world.record = replace(world.record, **record)
    assert says in refusal(world.judge, ELSEWHERE, relation="replaced", confirmed=True)


def test_leaving_someones_cluster_costs_only_what_is_in_the_stacks_namespaces_and_pools():
    world = World(EXISTING).up().add(claim(namespace="default"))
    assert world.judge(ELSEWHERE, relation="moved", target=Site()).record.moves == 1
    said = refusal(world.add(claim(), *job("floor", team="theirs")).judge, ELSEWHERE, relation="moved")
    assert "leaving the cluster ml (us-central1): would delete volume team-speech/data\n" in said
    assert "removing the pool floor: would interrupt JobSet team-theirs/train" in said


def test_a_stack_does_not_move_back_onto_its_own_leftovers():
    world = World(EXISTING).up()
    assert "still holds this stack's objects" in refusal(world.judge, ELSEWHERE, relation="moved", target=world.site())


@pytest.mark.parametrize(
    ("edit", "lines"),
    [
        ({"cluster": {"labels": {"a": "b"}}}, []),
        ({"teams": {"speech": {"borrow": False}}}, ["Team speech: "]),
        (
            l4s(8),
            [
                "Limits: cpu ",
                "Team speech: g2-standard-4 guarantee 2 -> 4",
                "Team vision: g2-standard-4 guarantee 2 -> 4",
                "Worst-case cost: ",
            ],
        ),
        (NO_SPEECH, ["Team speech: removed", "Team vision: cpu-only guarantee 32 -> 64"]),
        ({"teams": {f"t{n}": {} for n in range(30)}}, [*["Team "] * 8, "24 more teams change"]),
    ],
    ids=["nothing that teams see", "borrowing", "a limit", "a team goes", "many teams"],
)
def test_the_summary_says_whose_limits_guarantees_and_cost_change(edit, lines):
    said = World().up().judge(edit).steps.summary
    assert len(said) == len(lines), said
    assert [line[: len(start)] for line, start in zip(said, lines, strict=True)] == lines


@pytest.mark.parametrize("teams", [1, 12])
def test_a_refusal_of_hundreds_of_jobs_fits_a_screen_and_counts_them_all(teams):
    names = [f"group{n}" for n in range(teams)]
    world = World({"teams": {name: {} for name in names}}).up()
    for name in names:
        world.add(*(body for n in range(360 // teams) for body in job("cpu", 1, "queued", f"sweep-{n}", name)))
    with pytest.raises(Blocked) as refused:
        world.judge({"teams": dict.fromkeys(names)})
    said = str(refused.value)
    assert sum(len(wrap(line, 120)) for line in said.splitlines()) <= 30, said
    unnamed = [int(one.rule.split()[-2]) for one in refused.value.problems if one.rule.endswith(" more")]
    assert said.count("JobSet ") + sum(unnamed) == 360
