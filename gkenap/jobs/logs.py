"""A job's output: from its Pods while they exist, and from Cloud Logging afterwards."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from queue import Empty, Queue
from threading import Event, Thread

from gkenap import labels
from gkenap.cluster.api import Api, ApiError, Json, Unreachable, path
from gkenap.cluster.google import quoted
from gkenap.cluster.session import Session
from gkenap.errors import Failed, GkenapError
from gkenap.jobs.reading import find_job, jobset_path, pods_of, read_status
from gkenap.jobs.status import expected_pods
from gkenap.profile import ClusterInfo, Team

POLL_SECONDS = 1.0
_STATUS_EVERY = 3


@dataclass(frozen=True)
class LogLine:
    rank: str
    """`3`, or `1.3` for host 3 of slice 1."""
    text: str


Tell = Callable[[str], None]


def job_logs(session: Session, name: str, *, follow: bool, tell: Tell) -> Iterator[LogLine]:
    found = find_job(session, name)
    if not found:
        yield from _from_cloud_logging(session, session.teams(), name, None, f"there is no job {name} in the cluster")
        return
    team, jobset = found
    reader = _Reader(session, team, jobset, tell)
    reader.await_start()
    pods = [pod for pod in pods_of(session.api, reader.jobset) if _started(pod)]
    if not pods and reader.finished:
        yield from _from_cloud_logging(
            session, [team], name, jobset["metadata"]["creationTimestamp"], f"{name} has no Pods left"
        )
        return
    if (reader.jobset.get("status") or {}).get("restarts") or (reader.finished and len(pods) < expected_pods(jobset)):
        query = logging_query(session.profile.cluster, [team], name, jobset["metadata"]["creationTimestamp"])
        tell(f"Some of its Pods are gone. Cloud Logging has their output, under this query:\n{query}")
    if follow:
        yield from reader.follow(pods)
    else:
        for pod in sorted(pods, key=_position):
            yield from _pod_lines(session.api, pod, _is_sliced(jobset), follow=False, stop=Event())


class _Reader:
    def __init__(self, session: Session, team: Team, jobset: Json, tell: Tell) -> None:
        self.session, self.team, self.jobset, self.tell = session, team, jobset, tell
        self.finished = False
        self._told = ""

    def refresh(self) -> None:
        metadata = self.jobset["metadata"]
        latest = self.session.api.find(jobset_path(metadata["namespace"], metadata["name"]))
        if not latest or latest["metadata"]["uid"] != metadata["uid"]:
            self.finished = True
            return
        self.jobset = latest
        status = read_status(self.session, self.team, latest)
        self.finished = status.finished
        news = f"{status.state}: {status.reason}" if status.state in ("Queued", "Pending") and status.reason else ""
        if news and news != self._told:
            self.tell(news)
        self._told = news

    def await_start(self) -> None:
        self.refresh()
        while not self.finished and not any(map(_started, pods_of(self.session.api, self.jobset))):
            time.sleep(POLL_SECONDS)
            self.refresh()

    def follow(self, pods: list[Json]) -> Iterator[LogLine]:
        """One thread for each Pod, and a look for new Pods every second, until the job ends and they are drained."""
        lines: Queue[LogLine | Exception | None] = Queue(10_000)
        stop, followed, reading, polls = Event(), set[str](), 0, 0

        def read(pod: Json) -> None:
            try:
                for line in _pod_lines(self.session.api, pod, _is_sliced(self.jobset), follow=True, stop=stop):
                    lines.put(line)
                lines.put(None)
            except Exception as error:  # Raised again below, on the caller's thread.
                lines.put(error)

        try:
            while True:
                for pod in pods:
                    if _started(pod) and pod["metadata"]["uid"] not in followed:
                        followed.add(pod["metadata"]["uid"])
                        reading += 1
                        Thread(target=read, args=(pod,), daemon=True).start()
                next_poll = time.monotonic() + POLL_SECONDS
                while (wait := next_poll - time.monotonic()) > 0 and (reading or not self.finished):
                    try:
                        item = lines.get(timeout=wait)
                    except Empty:
                        break
                    if isinstance(item, Exception):
                        raise item
                    reading -= item is None
                    yield from [item] if item else []
                if self.finished and not reading:
                    return
                polls += 1
                if not reading or polls % _STATUS_EVERY == 0:
                    self.refresh()
                pods = pods_of(self.session.api, self.jobset)
        finally:
            stop.set()


def _started(pod: Json) -> bool:
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return any("running" in each.get("state", {}) or "terminated" in each.get("state", {}) for each in statuses)


def _position(pod: Json) -> tuple[int, int]:
    own = pod["metadata"].get("labels", {}) | pod["metadata"].get("annotations", {})
    return int(own.get(labels.JOB_INDEX, 0)), int(own.get(labels.COMPLETION_INDEX, 0))


def _is_sliced(jobset: Json) -> bool:
    return sum(job.get("replicas", 1) for job in jobset["spec"]["replicatedJobs"]) > 1


def _pod_lines(api: Api, pod: Json, sliced: bool, *, follow: bool, stop: Event) -> Iterator[LogLine]:
    """Every line once. After a dropped connection it asks again from the last timestamp, and skips what it has had."""
    url = path("v1", "pods", pod["metadata"]["namespace"], pod["metadata"]["name"])
    rank = ".".join(map(str, _position(pod)[not sliced :]))
    container = pod["spec"]["containers"][0]["name"]
    last, had_at_last, ended = b"", 0, not follow
    failures = 0
    while not stop.is_set():
        # sinceTime counts in whole seconds.
        since, resumed, skip = (last[:19].decode() + "Z" if last else None), last, had_at_last
        try:
            chunks = api.stream(
                f"{url}/log", container=container, timestamps="true", follow=str(not ended).lower(), sinceTime=since
            )
            for line in _split(chunks, keep_partial=ended):
                stamp, _, text = line.partition(b" ")
                stamp = _comparable(stamp)
                if since and stamp <= resumed and (stamp < resumed or (skip := skip - 1) >= 0):
                    continue
                last, had_at_last, failures = stamp, had_at_last + 1 if stamp == last else 1, 0
                yield LogLine(rank, text.decode(errors="replace"))
            if ended:
                return
        except Unreachable:
            failures += 1
            if ended and failures > 5:
                raise
        except ApiError as error:
            if error.status in (400, 404):  # The Pod, or its container, is gone.
                return
            raise
        latest = api.find(url)
        if not latest or latest["metadata"]["uid"] != pod["metadata"]["uid"]:
            return
        # A stream also ends cleanly when the API server stops, so only the Pod can say that there is no more.
        ended = ended or latest.get("status", {}).get("phase") in ("Succeeded", "Failed")
        stop.wait(0 if ended and not failures else POLL_SECONDS)


def _comparable(stamp: bytes) -> bytes:
    seconds, _, fraction = stamp.removesuffix(b"Z").partition(b".")
    return seconds + b"." + fraction.ljust(9, b"0")


def _split(chunks: Iterable[bytes], *, keep_partial: bool) -> Iterator[bytes]:
    pending = b""
    for chunk in chunks:
        *whole, pending = (pending + chunk).split(b"\n")
        yield from whole
    if pending and keep_partial:
        yield pending


def logging_query(cluster: ClusterInfo, teams: list[Team], name: str, since: str | None) -> str:
    namespaces = " OR ".join(quoted(team.namespace) for team in teams)
    terms = [
        'resource.type="k8s_container"',
        f"resource.labels.cluster_name={quoted(cluster.name)}",
        *([f"resource.labels.location={quoted(cluster.location)}"] if cluster.location else []),
        f"resource.labels.namespace_name=({namespaces})",
        f"labels.{quoted(_logged_label(labels.JOBSET))}={quoted(name)}",
        *([f"timestamp>={quoted(since)}"] if since else []),
    ]
    return " ".join(terms)


def _logged_label(key: str) -> str:
    return "k8s-pod/" + key.replace(".", "_")


def _from_cloud_logging(
    session: Session, teams: list[Team], name: str, since: str | None, why: str
) -> Iterator[LogLine]:
    # Without a time, Cloud Logging would search all that it keeps; 30 days is its default retention.
    since = since or time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 30 * 86400))
    query = logging_query(session.profile.cluster, teams, name, since)
    outcome, count = "it has no entries for it", 0
    try:
        for entry in session.google.log_entries(query) if session.google else []:
            count += 1
            payload = entry.get("jsonPayload", {})
            text = entry.get("textPayload") or payload.get("message") or (json.dumps(payload) if payload else "")
            rank = entry.get("labels", {}).get(_logged_label(labels.COMPLETION_INDEX), "?")
            yield LogLine(rank, str(text).removesuffix("\n"))
        if count:
            return
    except GkenapError as error:
        outcome = str(error)
    outcome = outcome if session.google else "this is not a GKE cluster"
    raise Failed(
        f"{why}, and Cloud Logging gave {'only part' if count else 'nothing'} ({outcome}). The query is:\n{query}"
    )
