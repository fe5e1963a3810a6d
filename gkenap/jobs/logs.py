"""A job's output: from its Pods while they exist, and from Cloud Logging afterwards."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from queue import Empty, Queue
from threading import Event, Thread

from gkenap.cluster.api import Api, ApiError, Unreachable, path
from gkenap.cluster.google import quoted
from gkenap.cluster.jobsets import pods_of, read_again
from gkenap.cluster.session import Session
from gkenap.errors import Failed, GkenapError
from gkenap.jobs.reading import read_status
from gkenap.kube import labels
from gkenap.kube.fields import dig, number, text
from gkenap.kube.jobsets import JobSet
from gkenap.kube.pods import Pod
from gkenap.profile import ClusterInfo, Team

POLL_SECONDS = 1.0
_STATUS_EVERY = 3


@dataclass(frozen=True)
class LogLine:
    """One line of a job's output."""

    rank: str
    """`3`, or `1.3` for host 3 of slice 1."""
    text: str


Tell = Callable[[str], None]


def logs_of_deleted(session: Session, name: str) -> Iterator[LogLine]:
    """The output of a job that is no longer in the cluster."""
    return _from_cloud_logging(session, session.teams(), name, None, f"there is no job {name} in the cluster")


def logs_of(session: Session, team: Team, jobset: JobSet, *, follow: bool, tell: Tell) -> Iterator[LogLine]:
    """A job's output, once it has started. `tell` hears what it waits for, and of output that is elsewhere."""
    name, created = jobset.name, text(jobset, "metadata", "creationTimestamp")
    reader = _Reader(session, team, jobset, tell)
    reader.await_start()
    pods = [pod for pod in pods_of(session.api, reader.jobset) if _started(pod)]
    if not pods and reader.finished:
        yield from _from_cloud_logging(session, [team], name, created, f"{name} has no Pods left")
        return
    if reader.jobset.attempt or (reader.finished and len(pods) < jobset.expected_pods):
        query = logging_query(session.profile.cluster, [team], name, created)
        tell(f"Some of its Pods are gone. Cloud Logging has their output, under this query:\n{query}")
    if follow:
        yield from reader.follow(pods)
    else:
        for pod in sorted(pods, key=_position):
            yield from _pod_lines(session.api, pod, _is_sliced(jobset), follow=False, stop=Event())


class _Reader:
    def __init__(self, session: Session, team: Team, jobset: JobSet, tell: Tell) -> None:
        self.session, self.team, self.jobset, self.tell = session, team, jobset, tell
        self.finished = False
        self._told = ""

    def refresh(self) -> None:
        if not (latest := read_again(self.session.api, self.jobset)):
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

    def follow(self, pods: list[Pod]) -> Iterator[LogLine]:
        """The Pods' lines as they come, until the job has ended. Each Pod has a thread, and new Pods are looked for."""
        lines: Queue[LogLine | Exception | None] = Queue(10_000)
        stop, followed, reading, polls = Event(), set[str](), 0, 0

        def read(pod: Pod) -> None:
            try:
                for line in _pod_lines(self.session.api, pod, _is_sliced(self.jobset), follow=True, stop=stop):
                    lines.put(line)
                lines.put(None)
            except Exception as error:  # Raised again below, on the caller's thread.
                lines.put(error)

        try:
            while True:
                for pod in pods:
                    if _started(pod) and pod.uid not in followed:
                        followed.add(pod.uid)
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
                    if item:
                        yield item
                    else:
                        reading -= 1
                if self.finished and not reading:
                    return
                polls += 1
                if not reading or polls % _STATUS_EVERY == 0:
                    self.refresh()
                pods = pods_of(self.session.api, self.jobset)
        finally:
            stop.set()


def _started(pod: Pod) -> bool:
    states = [dig(status, "state") or {} for status in pod.get("status", {}).get("containerStatuses", [])]
    return any("running" in state or "terminated" in state for state in states)


def _position(pod: Pod) -> tuple[int, int]:
    """The Pod's slice, and its rank within the slice."""
    keys = (labels.JOB_INDEX, labels.COMPLETION_INDEX)
    slice_index, rank = (int(pod.annotation(key) or pod.label(key) or 0) for key in keys)
    return slice_index, rank


def _is_sliced(jobset: JobSet) -> bool:
    return sum(number(job, "replicas", default=1) for job in jobset.replicated_jobs) > 1


class _ResumePoint:
    """How far a Pod's log has been read. A reopened stream starts at a whole second, and so repeats lines."""

    def __init__(self) -> None:
        self._last, self._lines_at_last = b"", 0
        self._resumed_at, self._repeats = b"", 0

    def reopen(self) -> str | None:
        """The time from which to ask for the next stream; None for the first."""
        self._resumed_at, self._repeats = self._last, self._lines_at_last
        return self._last[:19].decode() + "Z" if self._last else None

    def already_seen(self, stamp: bytes) -> bool:
        """Whether the next line of the stream was had before. Each line is to be asked about once, in order."""
        if stamp < self._resumed_at:
            return True
        if stamp == self._resumed_at and self._repeats:
            self._repeats -= 1
            return True
        self._lines_at_last = self._lines_at_last + 1 if stamp == self._last else 1
        self._last = stamp
        return False


def _pod_lines(api: Api, pod: Pod, sliced: bool, *, follow: bool, stop: Event) -> Iterator[LogLine]:
    """Every line of a Pod's log once, however often the connection is dropped."""
    url = path("v1", "pods", pod.namespace, pod.name)
    slice_index, index = _position(pod)
    rank = f"{slice_index}.{index}" if sliced else str(index)
    container = pod["spec"]["containers"][0]["name"]
    point, ended, failures = _ResumePoint(), not follow, 0
    while not stop.is_set():
        try:
            query = {"container": container, "timestamps": "true", "follow": str(not ended).lower()}
            for line in _split(api.stream(f"{url}/log", **query, sinceTime=point.reopen()), keep_partial=ended):
                stamp, _, content = line.partition(b" ")
                if not point.already_seen(_comparable(stamp)):
                    failures = 0
                    yield LogLine(rank, content.decode(errors="replace"))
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
        latest = Pod(api.find(url) or {})
        if latest.uid != pod.uid:
            return
        # A stream also ends cleanly when the API server stops, so only the Pod can say that there is no more.
        ended = ended or not latest.is_live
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
    """The query for a job's output in Cloud Logging."""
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
            content = entry.get("textPayload") or payload.get("message") or (json.dumps(payload) if payload else "")
            rank = entry.get("labels", {}).get(_logged_label(labels.COMPLETION_INDEX), "?")
            yield LogLine(rank, str(content).removesuffix("\n"))
        if count:
            return
    except GkenapError as error:
        outcome = str(error)
    outcome = outcome if session.google else "this is not a GKE cluster"
    raise Failed(
        f"{why}, and Cloud Logging gave {'only part' if count else 'nothing'} ({outcome}). The query is:\n{query}"
    )
