"""The Kubernetes client and the job API against a scripted server on loopback."""

import gzip
import json
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from gkenap.cluster.api import Api
from gkenap.cluster.target import Target
from gkenap.cluster.webhook_probe import await_webhooks
from gkenap.errors import Failed, Refused
from gkenap.jobs.client import Jobs
from gkenap.jobs.spec import Job
from gkenap.kube.records import Record
from gkenap.profile import ClusterInfo, Connection
from tests.stacks import plan, refusal

BEFORE_A_CREATE = [
    (200, {"kind": "LocalQueue"}),
    (404, {}),
    (404, {}),
    (201, {"status": {"userInfo": {"username": "ada"}}}),
]
JOB = Job(name="job", compute_type="g2-4", image="image", command="true")


class Scripted(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, self.headers.get("Authorization"), body))
        status, reply, *promised = (
            self.server.replies.pop(0) if len(self.server.replies) > 1 else self.server.replies[0]
        )
        reply = reply(self.path) if callable(reply) else reply
        status = 404 if reply is None else status
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(promised[0] if promised else len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Set `replies` to (status, body) pairs, of which the last repeats; a third number cuts a reply short."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as running:
        Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        running.requests, running.connection = [], Connection(f"http://127.0.0.1:{running.server_address[1]}")
        running.plugin = tmp_path / "gke-gcloud-auth-plugin"
        credential = {
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "kind": "ExecCredential",
            "status": {"token": "%s"},
        }
        running.plugin.write_text(f"#!/bin/sh\nprintf '{json.dumps(credential)}' $$\n")
        running.plugin.chmod(0o755)
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
        monkeypatch.setenv("PATH", str(tmp_path))
        clock = [0.0]
        monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
        monkeypatch.setattr(time, "monotonic", lambda: clock[0])
        yield running
        running.shutdown()


def api(server):
    return Api(ClusterInfo("ml"), server.connection)


def jobs(server):
    profile = plan().profile
    return Jobs(Target(profile=type(profile)(**{**vars(profile), "connection": server.connection})))


def test_throttling_outages_and_cut_replies_are_sat_out(server):
    server.replies = [(429, {}), (503, b"down"), (200, b'{"a"', 99), (200, {"a": 1})]
    assert api(server).get("/x") == {"a": 1}


NO_WEBHOOK = (500, {"message": 'failed calling webhook "mjobset.kb.io": no endpoints available\x1b[2J'})
DROPPED = (200, b"{", 99)
NO_ROLE = (403, {"message": 'User "ada" cannot list resource "pods"'})
STARTING = (403, {"message": 'pods "a" is forbidden: not yet ready to handle request'})


def test_a_submit_outlasts_a_restart_of_kueue_and_says_why_it_waits(server, caplog):
    server.replies = [*BEFORE_A_CREATE, *[NO_WEBHOOK] * 25, (201, lambda _: json.loads(server.requests[-1][3]))]
    assert jobs(server).submit(JOB).name == "job"
    assert time.monotonic() > 80
    cause = 'the cluster answered 500: failed calling webhook "mjobset.kb.io": no endpoints available\\x1b[2J'
    assert caplog.messages == [f"Trying again for up to {seconds} s: {cause}" for seconds in (112, 52)]


@pytest.mark.parametrize("replies", [[DROPPED, NO_ROLE, NO_ROLE], [STARTING], [STARTING, NO_ROLE]])
def test_the_refusals_of_a_server_that_is_starting_are_sat_out_in_silence(server, caplog, replies):
    server.replies = [*replies, (200, {"a": 1})]
    assert (api(server).get("/x"), caplog.messages) == ({"a": 1}, [])


@pytest.mark.parametrize(
    ("replies", "most_seconds"), [([NO_ROLE], 0), ([(429, {}), NO_ROLE], 1), ([DROPPED, NO_ROLE], 24)]
)
def test_a_true_refusal_is_not_sat_out_like_an_outage(server, replies, most_seconds):
    server.replies = list(replies)
    with pytest.raises(Failed, match="permission denied"):
        api(server).get("/x")
    assert time.monotonic() <= most_seconds


def test_an_expired_token_is_renewed_once(server):
    server.replies = [(401, {}), (200, {})]
    api(server).get("/x")
    assert len({token for _, _, token, _ in server.requests}) == 2


def test_lists_follow_their_pages(server):
    page = {"apiVersion": "v1", "kind": "PodList"}
    server.replies = [
        (200, page | {"items": [{"n": 1}], "metadata": {"continue": "a+b"}}),
        (200, page | {"items": [{"n": 2}], "metadata": {}}),
    ]
    assert [(each["kind"], each["n"]) for each in api(server).items("/pods")] == [("Pod", 1), ("Pod", 2)]
    assert server.requests[1][1].endswith("continue=a%2Bb")


@pytest.mark.parametrize(("others", "source"), [(499, ""), (500, "&resourceVersion=0")])
def test_only_a_large_list_that_may_lag_comes_from_the_servers_cache(server, others, source):
    pages = [{"remainingItemCount": others}, {"continue": "a"}, {}]
    server.replies = [(200, {"apiVersion": "v1", "kind": "PodList", "metadata": each}) for each in pages]
    api(server).items("/pods", may_lag=True)
    api(server).items("/pods")
    asked = [url.removeprefix("/pods?") for _, url, *_ in server.requests]
    assert asked == ["limit=1", f"limit=1000{source}", "limit=1000&continue=a", "limit=1000"]


def test_a_packed_reply_is_asked_for_and_unpacked(server, monkeypatch):
    end_headers = Scripted.end_headers

    def as_packed(handler):
        handler.send_header("Content-Encoding", handler.headers["Accept-Encoding"])
        end_headers(handler)

    monkeypatch.setattr(Scripted, "end_headers", as_packed)
    server.replies = [(200, gzip.compress(b'{"a": 1}'))]
    assert api(server).get("/x") == {"a": 1}


@pytest.mark.parametrize(
    ("trouble", "expected"),
    [
        (401, "the cluster rejected your login, which may have expired: run `gcloud auth login`"),
        (403, "permission denied: no way"),
        (500, "the cluster answered 500: no way"),
        ("closed", "cannot reach the cluster at http://127.0.0.1"),
        (
            "missing",
            "the auth plugin 'gke-gcloud-auth-plugin' is not on PATH: install it with `gcloud components install",
        ),
        ("expired", "the auth plugin gave no credentials, so your login may have expired: run `gcloud auth login`"),
    ],
)
def test_each_trouble_has_its_own_line(server, trouble, expected):
    server.replies = [(trouble, {"message": "no\nway"})]
    if trouble == "closed":
        server.shutdown()
        server.server_close()
    elif trouble == "missing":
        server.plugin.unlink()
    elif trouble == "expired":
        server.plugin.write_text("#!/bin/sh\necho 'Reauthentication\nfailed' >&2; exit 1\n")
    with pytest.raises(Failed) as failure:
        api(server).get("/x")
    assert str(failure.value).startswith(expected)
    assert "\n" not in str(failure.value)


def test_a_create_whose_answer_was_lost_is_not_a_name_clash(server):
    server.replies = [
        *BEFORE_A_CREATE,
        (504, {}),
        (409, {}),
        (200, lambda _: json.loads(server.requests[len(BEFORE_A_CREATE)][3])),
    ]
    assert jobs(server).submit(JOB).manifest["metadata"]["name"] == "job"


@pytest.mark.parametrize(
    "reply", [(404, {}), (200, {"status": {"conditions": [{"type": "Active", "status": "False"}]}})]
)
def test_nothing_is_submitted_to_a_queue_that_would_hold_it_for_ever(server, reply):
    server.replies = [reply]
    with pytest.raises(Refused, match="queue: team-default/default"):
        jobs(server).submit(JOB)
    assert [method for method, *_ in server.requests] == ["GET"]


@pytest.mark.parametrize(
    ("detail", "cause"),
    [
        ("connect: connection refused", "ready but not listening"),
        ("no endpoints available for service", "no ready Pod"),
        ("context deadline exceeded", "firewall"),
        ("No agent available", "no tunnel"),
    ],
)
def test_a_webhook_that_never_answers_is_explained(server, detail, cause):
    served = (200, {"resources": [{"kind": "Widget", "name": "widgets", "namespaced": False}]})
    server.replies = [
        served,
        (500, {"message": f'failed calling webhook "w": Post "https://w.n.svc:443/": {detail}'}),
    ] * 9
    with pytest.raises(Failed, match=cause):
        await_webhooks(api(server), [{"apiVersion": "x/v1", "kind": "Widget", "metadata": {}}], "w.n.svc", timeout=2)
    assert server.requests[1][1] == "/apis/x/v1/widgets?dryRun=All"


def test_the_refusal_of_a_server_that_is_starting_is_no_answer_from_a_webhook(server):
    served = (200, {"resources": [{"kind": "Widget", "name": "widgets", "namespaced": False}]})
    server.replies = [served, STARTING, served, (201, {})]
    await_webhooks(api(server), [{"apiVersion": "x/v1", "kind": "Widget", "metadata": {}}], "w.n.svc")
    assert [method for method, *_ in server.requests].count("POST") == 2


def listing(kind, *items):
    return 200, {"apiVersion": "v1", "kind": f"{kind}List", "items": list(items), "metadata": {}}


def live_job(uid, **status):
    metadata = {"name": "job", "namespace": "team-default", "uid": uid, "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"metadata": metadata, "spec": {"replicatedJobs": [{"name": "main"}]}, "status": status}


def serving(jobset, *pods):
    """The replies of a cluster with that JobSet, these Pods and no recorder."""

    def by_url(url):
        *_, kind, name = url.partition("?")[0].split("/")
        if kind in ("jobsets", "jobrecords", "deployments"):
            return jobset if kind == "jobsets" else None
        return listing("Any", *{"jobsets": [jobset], "pods": pods}.get(name, []))[1]

    return [(200, by_url)]


def submitted(server):
    server.replies = [*BEFORE_A_CREATE, (201, live_job("first"))]
    client = jobs(server)
    return client, client.submit(JOB)


def test_submit_returns_a_handle_that_waits_and_cancels(server):
    client, job = submitted(server)
    assert repr(job) == "SubmittedJob(name='job', team='default')"
    done = live_job("first", conditions=[{"type": "Completed", "status": "True"}])
    for wait in (lambda: job.wait("1m"), lambda: client.wait(job), job.status):
        server.replies = serving(done)
        assert wait().state == "Succeeded"
    job.cancel()
    ((_, url, _, body),) = (request for request in server.requests if request[0] == "DELETE")
    assert url.endswith("team-default/jobsets/job")
    assert json.loads(body)["preconditions"] == {"uid": "first"}
    assert "is not a length of time" in refusal(job.wait, [60])


def test_a_handle_does_not_stand_for_a_later_job_of_its_name(server):
    _, job = submitted(server)
    server.replies = serving(live_job("second"))
    for call in (job.status, job.wait, job.inspect):
        with pytest.raises(Failed, match="job was cancelled, or expired"):
            call()


def test_only_the_call_that_watches_sits_out_a_long_outage(server):
    client, job = submitted(server)
    server.replies = [(503, {})]

    def seconds_until_it_gives_up(call):
        started = time.monotonic()
        with pytest.raises(Failed, match="answered 503"):
            call()
        return time.monotonic() - started

    assert seconds_until_it_gives_up(job.wait) > 590
    assert seconds_until_it_gives_up(lambda: next(job.logs())) > 590
    assert seconds_until_it_gives_up(lambda: client.status("job")) <= 120


def test_a_job_whose_record_closes_between_two_lists_of_different_ages_is_listed(server):
    earlier = Record("job", "team-default", "first", created="2026-01-01T00:00:00Z")
    closed = replace(earlier, state="Succeeded", expires="2099")

    def by_url(url):
        if closed.object_name in url:
            return closed.to_object()
        has_it = "/jobrecords?" in url and "open" not in url
        return listing("Any", *[{"metadata": earlier.to_object()["metadata"]}] * has_it)[1] if "?" in url else None

    server.replies = [(200, by_url)]
    assert [each.state for each in jobs(server).list()] == ["Succeeded"]


def test_list_and_status_agree_while_an_earlier_jobs_pod_lingers(server):
    owned = {"jobset.sigs.k8s.io/jobset-name": "job", "jobset.sigs.k8s.io/jobset-uid": "first"}
    lingering = {
        "metadata": {"name": "p", "namespace": "team-default", "labels": owned},
        "status": {"phase": "Running"},
    }
    server.replies = serving(live_job("second"), lingering)
    client = jobs(server)
    assert [(each.state, each.pods_running) for each in (*client.list(), client.status("job"))] == [("Pending", 0)] * 2


def test_a_submit_makes_five_requests(server):
    submitted(server)
    assert [
        (method, url.rpartition("team-default/")[2].removeprefix("/apis/")) for method, url, *_ in server.requests
    ] == [
        ("GET", "localqueues/default"),
        ("GET", "jobsets?limit=1000&labelSelector=gkenap/sweep%3Djob"),
        ("GET", "jobsets/job"),
        ("POST", "authentication.k8s.io/v1/selfsubjectreviews"),
        ("POST", "jobsets"),
    ]
    assert json.loads(server.requests[-1][3])["metadata"]["annotations"]["gkenap/user"] == "ada"
