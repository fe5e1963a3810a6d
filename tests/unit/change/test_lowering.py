"""Quota leaves one queue before it reaches another."""

import pytest

from gkenap.change.record import dumps
from gkenap.kube.fields import merged
from gkenap.kube.objects import key_of
from tests.unit.change.builders import World, job, l4s

pytestmark = pytest.mark.usefixtures("small_mirror")

MOVED = {"teams": {"vision": {"share": 3}}}


def gpus(queues):
    return {
        queue["metadata"]["name"]: entry["nominalQuota"]
        for queue in queues
        for flavor in queue["spec"]["resourceGroups"][0]["flavors"]
        for entry in flavor["resources"]
        if (flavor["name"], entry["name"]) == ("g2-standard-4", "nvidia.com/gpu")
    }


def waiting():
    return World(l4s(4)).up().add(*job(state="queued"))


def test_only_the_queue_that_gives_is_lowered_and_only_while_a_job_waits():
    assert gpus(waiting().judge(MOVED).steps.lower) == {"speech": "1"}
    assert gpus(waiting().judge({"teams": {"vision": None}}).steps.lower) == {"vision": "0"}
    assert waiting().judge(l4s(8)).steps.lower == []
    assert World(l4s(4)).up().add(*job()).judge(MOVED).steps.lower == []


def test_a_finished_run_leaves_nothing_to_do():
    world = waiting().up(MOVED)
    verdict = world.judge()
    assert (verdict.record, verdict.steps.lower, verdict.unsettled.objects) == (world.record, [], [])


def test_a_run_that_is_given_up_has_its_lowered_queues_applied_again():
    world = waiting()
    stopped = world.judge(MOVED)
    world.add(*(merged(world.objects[key_of(queue)], queue) for queue in stopped.steps.lower))
    world.record, world.unsettled = stopped.record, stopped.unsettled
    assert stopped.steps.lower
    assert set(world.judge().record.restored) == {str(key_of(queue)) for queue in stopped.steps.lower}


def test_marks_from_several_runs_are_stored_as_the_next_run_would_store_them():
    world = waiting()
    for vision, speech in ((1, 3), (3, 1), (1, 3)):
        world.up({"teams": {"vision": {"share": vision}, "speech": {"share": speech}}})
    assert {"speech", "vision"} <= {key.rpartition("/")[2] for key in world.record.restored}
    assert dumps(world.judge().record) == dumps(world.record)
