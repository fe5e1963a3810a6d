"""The last look before anything is deleted, and the deleting of jobs."""

import sys
from dataclasses import asdict

import pytest

from gkenap.change.actions import delete_jobs
from gkenap.change.record import Declared, scope_lines
from gkenap.cluster.api import Api
from gkenap.components.checks import GuardProvider
from gkenap.errors import Failed
from gkenap.profile import ClusterInfo
from tests.objects import deployment, obj
from tests.stacks import refusal
from tests.unit.change.builders import EXISTING, World, claim, job, labelled

TRAIN = Declared("jobset.x-k8s.io/v1alpha2", "JobSet", "team-speech", "train")
GUARD = GuardProvider()


@pytest.fixture
def cluster(serve, monkeypatch):
    # The provider expects a process of its own, and switches tracebacks off.
    monkeypatch.setattr(sys, "tracebacklimit", 1000, raising=False)
    cluster = serve(World(EXISTING))
    cluster.world.up()
    return cluster


def inputs(cluster, without="no team", **changed):
    return {
        "cluster": {"name": "ml", "location": "us-central1", "project": "acme"},
        "connection": asdict(cluster.connection),
        "login": [],
        "cluster_uid": "first-cluster",
        "stack_id": "our-id",
        "owner": "test",
        "holders": [line for line in scope_lines(cluster.world.record.objects) if without not in line],
        "released": [],
        "moves": 0,
        "whole_cluster": False,
        "protected": False,
    } | changed


def of_format_1(props):
    return {name: props[name] for name in ("cluster", "connection", "owner", "holders", "whole_cluster", "protected")}


def test_deleting_jobs_waits_until_kueue_has_let_go_of_them(cluster):
    cluster.world.add(*job(), *job(name="other"))
    cluster.lingers = 3
    never_there = [
        Declared("batch/v1", "Job", "team-speech", "gone"),
        Declared("example.com/v1", "Run", "default", "x"),
    ]
    delete_jobs(Api(ClusterInfo("ml"), cluster.connection), [*never_there, TRAIN])
    assert cluster.deleted == ["train"]
    assert [key.name for key in cluster.world.objects if key.kind == "Workload"] == ["jobset-other"]


def test_a_job_that_kueue_never_lets_go_is_named(cluster, monkeypatch):
    monkeypatch.setattr("gkenap.change.actions._DRAIN_SECONDS", 2)
    cluster.world.add(*job())
    cluster.lingers = 100
    with pytest.raises(Failed, match="team-speech/jobset-train still holds its quota"):
        delete_jobs(Api(ClusterInfo("ml"), cluster.connection), [TRAIN])


@pytest.mark.parametrize("stored", [dict, of_format_1], ids=["format 2", "format 1"])
def test_an_update_stops_for_a_job_that_came_after_the_check(cluster, monkeypatch, stored):
    olds, news = stored(inputs(cluster)), inputs(cluster, without="speech")
    cluster.world.add(*job(team="vision", name="other"))
    GUARD.update("passed", olds, news)
    cluster.world.add(*job())
    assert "would delete JobSet team-speech/train\n" in refusal(GUARD.update, "passed", olds, news)
    assert cluster.deleted == []
    monkeypatch.setenv("GKENAP_DELETE_JOBS", "true")
    GUARD.update("passed", olds, news)
    assert cluster.deleted == ["train"]


def test_an_update_leaves_alone_a_released_namespace_and_a_cluster_that_the_stack_has_moved_to(cluster):
    cluster.world.add(claim())
    olds = inputs(cluster)
    assert "volume team-speech/data" in refusal(GUARD.update, "passed", olds, inputs(cluster, without="speech"))
    GUARD.update("passed", olds, inputs(cluster, without="speech", released=["team-speech"]))
    GUARD.update("passed", olds, inputs(cluster, without="speech", moves=1))


def test_an_update_never_gives_up_the_stacks_own_cluster(cluster):
    olds = inputs(cluster, whole_cluster=True)
    assert "names the cluster that this stack created" in refusal(GUARD.update, "passed", olds, inputs(cluster))


@pytest.mark.parametrize(
    ("live", "in_own_cluster", "in_someones"),
    [
        (job(), True, True),
        (job(state="queued"), True, True),
        (job(state="finished"), False, False),
        (job(team="theirs"), True, False),
        ([claim()], True, True),
        ([claim(namespace="default")], True, False),
        ([labelled(claim(namespace="default"), stack="test")], True, True),
        ([obj("v1", "Secret", "key", "team-speech")], False, False),
        ([deployment("web", "team-speech")], False, True),
    ],
    ids=[
        *("running job", "queued job", "finished job", "job elsewhere"),
        *("volume", "volume elsewhere", "declared volume", "Secret", "Deployment"),
    ],
)
def test_what_stops_a_destroy(cluster, live, in_own_cluster, in_someones):
    cluster.world.add(*live)
    for whole_cluster, stops in ((True, in_own_cluster), (False, in_someones)):
        props = inputs(cluster, whole_cluster=whole_cluster)
        if stops:
            named = "{namespace}/{name}\n".format(**live[0]["metadata"])
            assert named in refusal(GUARD.delete, "passed", props)
        else:
            GUARD.delete("passed", props)
    assert cluster.deleted == []


def test_a_confirmed_destroy_deletes_the_teams_jobs_and_no_others(cluster, monkeypatch):
    cluster.world.add(*job(), *job(team="theirs", name="other"), *job(state="finished", name="done"), claim())
    monkeypatch.setenv("GKENAP_DELETE_JOBS", "true")
    GUARD.delete("passed", inputs(cluster))
    assert cluster.deleted == ["train"]


@pytest.mark.parametrize(
    ("changed", "says"),
    [
        ({"protected": True}, "deletion_protection: is true, so gkenap deleted nothing"),
        ({"cluster_uid": "second-cluster"}, "is not the cluster that this stack is in"),
        ({"stack_id": "other"}, "now holds another stack"),
    ],
    ids=["protected", "another cluster", "another stack"],
)
def test_no_confirmation_destroys_what_is_protected_or_is_not_the_stacks(cluster, monkeypatch, changed, says):
    cluster.world.add(*job())
    monkeypatch.setenv("GKENAP_DELETE_JOBS", "true")
    assert says in refusal(GUARD.delete, "passed", inputs(cluster, **changed))
    assert cluster.deleted == []


def test_a_destroy_after_an_upgrade_that_stopped_halfway_is_told_to_finish_it(cluster):
    """The objects have the stack's ID by then, and the Guard, which comes last, does not."""
    said = refusal(GUARD.delete, "passed", of_format_1(inputs(cluster)))
    assert "finish it with `pulumi up`" in said


def test_a_cluster_that_does_not_answer_is_given_up_only_when_the_user_says_so(cluster, monkeypatch):
    cluster.status = 503
    with pytest.raises(Failed, match="run again with PULUMI_K8S_DELETE_UNREACHABLE=true"):
        GUARD.delete("passed", inputs(cluster))
    monkeypatch.setenv("PULUMI_K8S_DELETE_UNREACHABLE", "true")
    GUARD.delete("passed", inputs(cluster))
