"""A gang's events are read in a number of requests that does not grow with it."""

from unittest import mock

import pytest

from gkenap.diagnosis.live_job import _events
from gkenap.diagnosis.reader import Reader
from gkenap.diagnosis.snapshot import snapshot_of
from tests.unit.diagnosis import builders as b

CREATING = {"waiting": {"reason": "ContainerCreating"}}
GANGS = {
    "waiting": (b.waiting, "source=cluster-autoscaler"),
    "starting": (lambda rank: b.placed(rank=rank, phase="Pending", state=CREATING), "reason!=Scheduled"),
}


def read(pods, events=()):
    """The selectors that were sent, and the events that were kept."""
    reader, jobset = Reader(mock.Mock()), b.jobset(pods=len(pods))
    reader.api = mock.Mock()
    reader.api.items = mock.Mock(side_effect=lambda _, fieldSelector: [] if ".uid=" in fieldSelector else events)
    reader.together(_events(reader, snapshot_of(b.world(jobset, pods), jobset)))
    return [call.kwargs["fieldSelector"] for call in reader.api.items.call_args_list], reader.evidence().objects


@pytest.mark.parametrize(("pod", "narrowed"), GANGS.values(), ids=GANGS)
def test_one_more_request_covers_every_pod(pod, narrowed):
    own, other = (b.event("Failed", "", name=name) for name in ("train-49", "other-0"))
    queries, kept = read([pod(rank=rank) for rank in range(50)], [own, other])
    assert kept == [own]
    assert len(queries) == len(read([pod(rank=0)])[0]) + 1
    assert any(narrowed in query for query in queries)


def test_a_running_gang_needs_no_more():
    queries, _ = read([b.placed(rank=rank) for rank in range(50)])
    assert all(".uid=" in query for query in queries)
