"""A job's ComputeDomain, whatever becomes of the client that submits it."""

from copy import deepcopy
from itertools import count
from types import SimpleNamespace

import pytest

from gkenap.cluster.api import ApiError, Unreachable
from gkenap.errors import Failed
from gkenap.jobs.control import create_job
from gkenap.jobs.network.compute_domain import compute_domain, with_its_domain
from tests.networks import fast_jobset, profile_of


class Killed(BaseException):
    pass


class Server:
    """Stores objects by their URLs. `faults` are by the number of the write, and come before it unless `late`."""

    def __init__(self):
        self.objects, self.faults, self.late, self.hour = {}, {}, False, 0
        self.writes, self.uids = count(), count()

    def find(self, url):
        return deepcopy(self.objects.get(url))

    get = find

    def items(self, url, **_):
        return [deepcopy(body) for key, body in self.objects.items() if key.startswith(url)]

    def call(self, method, url, body):
        fault = self.faults.get(next(self.writes))
        if fault and not self.late:
            raise fault
        body = deepcopy(body)
        if method == "POST":
            url += f"/{body['metadata']['name']}"
            body["metadata"] |= {"uid": str(next(self.uids)), "creationTimestamp": f"2026-01-01T{self.hour:02}:00:00Z"}
        self.objects[url] = body
        if method == "DELETE":
            del self.objects[url]
        if fault:
            raise fault
        return body

    def submit(self, name="job", kind="gb200"):
        team = profile_of("dranet").teams["vision"]
        return create_job(SimpleNamespace(api=self), team, fast_jobset(kind, name=name), None)

    def named(self, kind):
        return {body["metadata"]["name"]: body for body in self.objects.values() if body["kind"] == kind}

    @property
    def owners(self):
        """The UIDs that own each domain, by its name."""
        domains = self.named("ComputeDomain").items()
        return {name: [each["uid"] for each in body["metadata"].get("ownerReferences", [])] for name, body in domains}

    @property
    def claimed(self):
        """The same, as it should be."""
        jobsets = self.named("JobSet").values()
        return {compute_domain(each)["metadata"]["name"]: [each["metadata"]["uid"]] for each in jobsets}


@pytest.fixture
def server():
    return Server()


def test_each_submission_has_a_domain_that_its_jobset_owns(server):
    server.submit()
    (first,) = server.owners
    assert server.owners == server.claimed
    server.submit()
    assert len(server.owners) == 2 and first not in server.claimed


def test_other_jobs_make_none(server):
    server.submit(kind="b200")
    assert [body["kind"] for body in server.objects.values()] == ["JobSet"]


@pytest.mark.parametrize("write", range(3))
@pytest.mark.parametrize("late", [False, True])
def test_a_killed_client_strands_no_job_and_a_later_one_tidies_up(server, write, late):
    server.faults, server.late = {write: Killed()}, late
    with pytest.raises(Killed):
        server.submit()
    assert server.claimed.keys() <= server.owners.keys()
    server.hour = 2
    server.submit("next")
    assert server.owners == server.claimed


def test_the_domain_of_a_submission_under_way_is_left_alone(server):
    server.faults = {1: Killed()}
    with pytest.raises(Killed):
        server.submit()
    server.submit("next")
    assert len(server.owners) == 2


def test_a_domain_from_the_dry_run_is_given_to_its_job(server):
    server.submit("first")
    urls = [url.rpartition("/")[0] for url in server.objects]
    for url, body in zip(urls, with_its_domain(fast_jobset("gb200")), strict=True):
        server.call("POST", url, body)
    server.submit("next")
    assert "nvlink-job" in server.owners and server.owners == server.claimed


@pytest.mark.parametrize(
    ("fault", "late", "domains"),
    [
        (ApiError(403, "no"), False, 0),
        (ApiError(403, "no"), True, 1),
        (ApiError(504, "slow"), False, 1),
        (Unreachable("down"), False, 1),
    ],
)
def test_a_failed_submission_keeps_its_domain_only_if_the_job_may_exist(server, fault, late, domains):
    server.faults, server.late = {1: fault}, late
    with pytest.raises(Failed):
        server.submit()
    assert len(server.owners) == domains


@pytest.mark.parametrize(("write", "late"), [(0, True), (2, False)], ids=["retried", "written-by-the-driver"])
def test_conflicts_are_got_over(server, write, late):
    server.faults, server.late = {write: ApiError(409, "conflict")}, late
    server.submit()
    assert server.owners == server.claimed != {}


def test_a_job_whose_domain_cannot_be_handed_over_is_still_submitted(server):
    server.faults = {2: Unreachable("down")}
    assert server.submit().name == "job"


def test_no_job_is_made_without_its_domain(server):
    server.faults = {0: ApiError(404, "no such resource")}
    with pytest.raises(Failed, match=r"was not submitted.*is nvidia_dra_driver installed"):
        server.submit()
    assert server.objects == {}
