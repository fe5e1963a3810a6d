"""Reading what a job has printed so far, from whichever sources are left."""

import time
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from gkenap.cluster.api import ApiError
from gkenap.errors import Failed, Refused
from gkenap.jobs.logs.archive import last_logged_job
from gkenap.kube.endings import Ending
from tests.unit.logs.world import World

MARK = "[gkenap] exited with 1 at 1700000000.5\n"
BAR = "".join(f"\r{step} █████" for step in range(3000))


def three_attempts(**settings):
    """Each rank prints a, b and c in each. The last attempt's Pods are still there."""
    world = World(**settings)
    for fate in ("crashed", "requeued", "succeeded"):
        pods = world.start()
        for word in "abc":
            for pod in reversed(pods):
                pod.say(f"{word}\n")
        world.end(fate)
    return world


def expected(attempts=(1, 2, 3), ranks=(0, 1), words="abc"):
    return [f"{attempt} {rank} {word}" for attempt in attempts for rank in ranks for word in words]


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        ({}, expected()),
        ({"attempt": 2}, expected([2])),
        ({"attempt": 3, "rank": 1}, expected([3], [1])),
        ({"tail": 2}, expected([3], words="bc")),
        ({"tail": 4}, expected([2], words="c") + expected([3])),
        ({"tail": 1, "attempt": 1}, expected([1], words="c")),
        ({"tail": 0}, []),
        ({"since": "1h", "rank": "0"}, expected(ranks=[0])),
        ({"since": "2999-01-01"}, []),
    ],
    ids=str,
)
@pytest.mark.parametrize("follow", [False, True])
def test_the_answer_outlasts_the_nodes_the_jobset_and_the_name(flags, lines, follow):
    world = three_attempts()
    job = world.job

    def reuse_the_name():
        world.submit()
        world.start()[0].say("another job's\n")

    for event in (lambda: None, world.scale_down, world.expire, reuse_the_name):
        event()
        assert world.lines(job, follow=follow, **flags) == lines


def test_only_the_start_of_a_later_attempt_is_told_when_nothing_is_missing():
    world = three_attempts()
    world.later()
    world.lines()
    assert world.told == [
        "--- Attempt 2, after attempt 1 crashed ---",
        "--- Attempt 3, after attempt 2 was requeued ---",
    ]


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (Ending("node-lost", rank="1"), "ended: rank 1 lost its node"),
        (Ending("crashed", rank="0", exit_code=3), "ended: rank 0 exited with 3"),
        (Ending("preempted"), "ended: preempted for another job"),
        (Ending("unknown"), "crashed"),
    ],
)
def test_the_start_of_a_later_attempt_says_why_the_one_before_ended(ending, words):
    world = three_attempts()
    world.record.attempts[0].ending = ending
    world.later()
    world.lines()
    assert world.told[0] == f"--- Attempt 2, after attempt 1 {words} ---"


def test_awkward_lines_are_the_same_from_the_node_and_from_cloud_logging():
    world = World({"w": (1, 1)})
    long = "é" * 20_000
    world.start()[0].say(f'\n  a \n{{"a": 1, "b": "é"}}\nx{long}\n{BAR}\nopen{MARK}{MARK}no newline')
    world.end("failed", kept=0)
    before = [*world.read(timestamps=True)]
    texts = [line.text.partition("Z ")[2] for line in before]
    assert texts == ["", "  a ", '{"a": 1, "b": "é"}', f"x{long}", *BAR.split("\r")[1:], "open", "no newline"]
    world.scale_down()
    after = [*world.read(timestamps=True)]
    assert [(line.time, line.is_redrawn) for line in after] == [(line.time, line.is_redrawn) for line in before]
    # Cloud Logging spoils a character that containerd cut in two.
    assert all(new == old for new, old in zip(after, before, strict=True) if "\ufffd" not in new.text)


def test_since_is_exact_in_both_sources():
    world = World({"w": (1, 1)})
    (pod,) = world.start()
    pod.say("old\n")
    time.sleep(0.001)
    since = datetime.now(UTC)
    pod.say("new\n")
    world.end("succeeded")
    assert world.lines(since=since) == ["1 0 new"]
    world.expire()
    assert world.lines(since=since.isoformat()) == ["1 0 new"]


def test_what_the_node_has_rotated_away_comes_from_cloud_logging():
    world = World({"w": (1, 1)})
    world.start(file_bytes=10, check_seconds=0)[0].say("".join(f"{n}\n" for n in range(30)))
    assert world.lines() == [f"1 0 {n}" for n in range(30)]
    assert world.lines(tail=12) == [f"1 0 {n}" for n in range(18, 30)]
    assert world.told == []


def test_what_the_node_gives_is_not_fetched_again():
    world = World()
    for pod in reversed(world.start()):
        pod.say("first\n")
    pod.say("more\n" * 100)
    assert len(world.lines()) == 102
    assert world.session.google.fetched == 2


def test_a_tail_does_not_page_through_a_loud_rank_to_reach_a_quiet_one():
    world = World()
    loud, quiet = world.start()
    quiet.say("only\n")
    loud.say("".join(f"{n}\n" for n in range(5000)))
    world.end("succeeded", kept=0)
    world.expire()
    assert world.lines(tail=1) == ["1 0 4999", "1 1 only"]
    assert world.session.google.fetched < 2100


@pytest.mark.parametrize("fault", [ApiError(500, "dial tcp: i/o timeout"), ApiError(400, "is terminated"), 40])
def test_a_pod_whose_node_does_not_answer(fault):
    world = three_attempts()
    world.current[0].faults = [fault] * 9
    assert world.lines() == expected()


@pytest.mark.parametrize(("user", "why"), [(None, "as a GKE cluster"), ("stranger@example.com", "403")])
def test_without_cloud_logging_the_records_last_lines_stand_in(user, why):
    world = three_attempts()
    world.log_in(user)
    assert world.lines() == expected([1, 2], [0], "bc") + expected([3])
    told = "\n".join(world.told)
    assert told.count("may be missing") == told.count("the last lines of rank 0") == 2
    assert told.count(why) == 1


def test_output_that_cannot_be_had_at_all_is_a_failure():
    world = three_attempts()
    world.log_in(None)
    with pytest.raises(Failed, match="attempt 1 may be missing"):
        world.lines(attempt=1, rank=1)


def test_nothing_is_said_to_be_missing_when_the_record_has_it_all():
    world = World({"w": (1, 1)})
    world.start()[0].say("a\n")
    world.end("failed")
    world.expire()
    world.log_in(None)
    assert (world.lines(), world.told) == (["1 0 a"], [])


@pytest.mark.parametrize(
    ("arrived", "words", "doubt"), [(0, "de", "lacks lines"), (2, "abde", "in the middle"), (4, "abcde", "a minute")]
)
def test_the_record_makes_up_for_what_has_not_arrived(arrived, words, doubt, monkeypatch):
    world = World({"w": (1, 1)})
    (pod,) = world.start()
    pod.say("a\nb\nc\nd\ne\n")
    world.end("interrupted")
    chunks = pod.logs["main"].chunks(2**63)
    monkeypatch.setattr(pod.logs["main"], "chunks", lambda _: chunks[:arrived])
    assert world.lines() == expected([1], [0], words)
    assert doubt in world.told[0]


@pytest.mark.parametrize(("arrived", "words"), [(0, "cde"), (1, "acde"), (3, "abcde"), (5, "abcde")])
def test_last_lines_from_a_pods_status_have_no_times_and_still_come_once(arrived, words, monkeypatch):
    world = World({"w": (1, 1)})
    (pod,) = world.start()
    pod.say("a\nb\nc\nd\ne\n")
    world.end("interrupted", kept=3, timed=False)
    chunks = pod.logs["main"].chunks(2**63)
    monkeypatch.setattr(pod.logs["main"], "chunks", lambda _: chunks[:arrived])
    assert world.lines() == expected([1], [0], words)


def test_an_admin_reads_the_project_and_so_does_one_of_a_team_with_no_view():
    world = three_attempts()
    world.google.logs.viewers.add("admin@example.com")
    world.log_in("admin@example.com")
    assert world.lines() == world.lines(replace(world.job, team=replace(world.team, log_view=""))) == expected()


def test_a_requeued_job_shows_its_output_at_once():
    world = World()
    world.start()[1].say("before\n")
    world.end("requeued")
    assert world.lines() == ["1 1 before"]


def test_an_attempt_that_the_record_has_yet_to_see():
    world = three_attempts()
    world.later()
    del world.record.attempts[-1]
    assert world.lines(attempt=3) == expected([3])


def test_without_a_recorder_attempts_are_restarts_and_cloud_logging_finds_the_job():
    world = three_attempts(recorder=False)
    lines = expected([1]) + expected([2], words="abcabc")
    assert world.lines() == lines
    world.expire()
    assert world.lines(last_logged_job(world.session, "job")) == lines
    assert last_logged_job(world.session, "other") is None
    with pytest.raises(Refused, match="--attempt: job has no such output"):
        world.lines(attempt=3)


@pytest.mark.parametrize("is_gone", [False, True])
def test_all_that_the_job_does_not_have_is_refused_at_once(is_gone):
    world = three_attempts()
    if is_gone:
        world.expire()
    with pytest.raises(Refused, match=r"(?s)no attempt 4.*use 1 to 3.*no rank '7'.*use one of: 0, 1"):
        world.read(attempt=4, rank="7")


@pytest.mark.parametrize("is_gone", [False, True])
def test_ranks_of_several_slices(is_gone):
    world = World({"w": (2, 4)})
    for number, pod in enumerate(world.start()):
        pod.say(f"{number}\n")
    world.end("succeeded")
    if is_gone:
        world.expire()
    for typed in ("1.2", "1/2", "1:2", "1-2", "[1.2]", "6", 6):
        assert world.lines(rank=typed) == ["1 1.2 6"]
    assert world.lines(rank=0) == ["1 0.0 0"]
    for typed in ("8", "2.0", "-1", "", "²", '"'):
        with pytest.raises(Refused, match="or 0 to 7"):
            world.read(rank=typed)


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_hand_written_jobset_has_every_container_of_every_job(is_gone):
    world = World({"driver": (1, 1), "workers": (2, 1)}, ("trainer", "proxy", "gke-gcsfuse-sidecar"))
    for pod in world.start():
        for container in world.containers:
            pod.say("hi\n", container)
    world.end("succeeded")
    if is_gone:
        world.expire()
    ranks = ("driver.0", "workers.0.0", "workers.1.0")
    assert [(line.rank, line.container) for line in world.read()] == [
        (r, c) for r in ranks for c in ("proxy", "trainer")
    ]
    assert world.lines(rank="workers.1.0") == ["1 workers.1.0 hi"] * 2
    with pytest.raises(Refused, match="--rank"):
        world.lines(rank="workers.2.0")
