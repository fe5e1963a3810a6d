"""Reads the logs that nodes still have. A kubelet serves only a container's latest run, and its newest 10 MiB file."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from threading import Event

from gkenap.cluster.api import Api, ApiError, Unreachable, path
from gkenap.cluster.known_jobs import KnownJob
from gkenap.jobs.logs.attempts import attempt_of_pod
from gkenap.jobs.logs.cursor import Cursor
from gkenap.jobs.logs.lines import SECOND, Line, Source, is_the_jobs_own, nanos_of, parse, stamp_of
from gkenap.kube import labels
from gkenap.kube.fields import Json, mapping, number, text
from gkenap.kube.launcher import LAUNCHER
from gkenap.kube.pod_logs import log_path
from gkenap.kube.pods import Pod

POLL_SECONDS = 1.0
SPARE_LINES = 4
"""How many more than a tail to ask for: its first can be part of a line, and its last ones the launcher's marks."""
# A node that is lost answers with errors until its Pods are deleted, so those are not sat out like an outage.
_RETRY_SECONDS = 2
_MOST_FAILURES = 3
_CHUNK_BYTES = 64 * 1024
# A log that starts this long after its container has probably been rotated.
_QUIET_START = 600 * SECOND


@dataclass(frozen=True)
class Container:
    """A container that has started, in a Pod that still exists."""

    source: Source
    pod: Pod
    status: Json

    @property
    def url(self) -> str:
        return path("v1", "pods", self.pod.namespace, self.pod.name)


def job_pods(api: Api, job: KnownJob) -> list[Pod]:
    """The job's Pods, of every attempt. They can outlast its JobSet, and so can those of an earlier job of its name."""
    named = api.items(path("v1", "pods", job.team.namespace), labelSelector=f"{labels.JOBSET}={job.name}")
    return [pod for pod in map(Pod, named) if pod.label(labels.JOBSET_UID) == job.uid or job.jobset.owns(pod)]


def started_containers(job: KnownJob, pod: Pod) -> list[Container]:
    """Those of a Pod's containers that can have printed something."""
    attempt = attempt_of_pod(job, pod)
    return [
        Container(Source(attempt, pod.rank or pod.name, pod.name, name), pod, status)
        for status in pod.container_statuses
        if is_the_jobs_own(name := text(status, "name")) and name != LAUNCHER and _has_started(status)
    ]


def _has_started(status: Json) -> bool:
    return bool(mapping(status, "state").keys() & {"running", "terminated"} or number(status, "restartCount"))


@dataclass(frozen=True)
class Download:
    """What a kubelet served of one container."""

    data: bytes
    is_packed: bool
    """A job can have thousands of containers, whose logs would not all fit in memory as they are."""
    since: int
    to_the_end: bool
    first: int
    """The time of its first line; 0 if it has none."""
    holds_tail: bool
    may_lack_start: bool

    @property
    def log(self) -> bytes:
        return zlib.decompress(self.data) if self.is_packed else self.data

    def lines(self) -> Iterator[Line]:
        return parse(_chunks(self.log), start=self.since, to_the_end=self.to_the_end)


def _chunks(log: bytes) -> Iterator[bytes]:
    return (log[start : start + _CHUNK_BYTES] for start in range(0, len(log), _CHUNK_BYTES))


def download(
    api: Api, container: Container, *, since: int, tail: int | None, will_follow: bool, pack: bool
) -> Download | None:
    """The container's log, or at least the part that is asked for. None if its node cannot give it."""
    # A follower needs the time at which the last line began, which a log that is cut short may not have.
    since, cut = (0, None) if will_follow else (since, tail)
    to_the_end = not (will_follow and "running" in mapping(container.status, "state"))
    for chunks in (None,) if cut is None else (cut + SPARE_LINES, None):
        body = _fetch(api, container, tailLines=chunks, sinceTime=_whole_second(since))
        # For a log that it has removed, a kubelet answers 200 with a line of its own.
        if body is None or (body and not since and not nanos_of(body[:40].partition(b" ")[0].decode("latin-1"))):
            return None
        lines = parse(_chunks(body), start=since, to_the_end=to_the_end)
        first = next(lines, Line(0, b"")).nanos
        if holds_tail := tail is not None and sum(1 for _ in zip(range(tail), lines, strict=False)) == tail:
            break
    states = mapping(container.status, "state").values()
    started = max([since, *(nanos_of(text(state, "startedAt")) for state in states)])
    doubt = bool(number(container.status, "restartCount")) or (not since and first - started > _QUIET_START)
    data = zlib.compress(body or b"", 1) if pack else body or b""
    return Download(data, pack, since, to_the_end, first, holds_tail, doubt and not holds_tail)


def _fetch(api: Api, container: Container, **query: object) -> bytes | None:
    for _ in range(_MOST_FAILURES):
        try:
            return b"".join(_stream(api, container, **query))
        except Unreachable:
            api.find(container.url)  # Sits out an outage of the cluster itself.
        except ApiError:
            break
    return None


def _stream(api: Api, container: Container, **query: object) -> Iterator[bytes]:
    url, name = log_path(container.pod), container.source.container
    return api.retrying_for(_RETRY_SECONDS).stream(url, container=name, timestamps="true", **query)


def _whole_second(nanos: int) -> str | None:
    return stamp_of(nanos)[:19] + "Z" if nanos else None


def follow(api: Api, container: Container, cursor: Cursor, stop: Event, take: Callable[[Line | None], None]) -> bool:
    """Hands on each line past the cursor once, however often the connection drops; and None where some are missing.

    Returns whether it got to the end of the log.
    """
    is_last, failures, ended_cleanly, was_refused = not container.pod.is_live, 0, False, False
    while not stop.is_set():
        try:
            query = {"follow": str(not is_last).lower(), "sinceTime": _whole_second(cursor.nanos)}
            lines = parse(_stream(api, container, **query), to_the_end=is_last)
            if (first := next(lines, None)) and first.nanos > cursor.nanos > 0 and not ended_cleanly:
                take(None)
            # A line with no time began before the cursor, or is the kubelet's own.
            for line in cursor.unseen(line for line in chain([first], lines) if line and line.nanos):
                if stop.is_set():
                    return False
                take(line)
            failures, ended_cleanly, was_refused = 0, True, False
            if is_last:
                return True
        except (Unreachable, ApiError) as error:
            is_refused = isinstance(error, ApiError) and error.status in (401, 403)
            # The first refusal may come from a server that is starting, which the next call sits out.
            if is_refused and was_refused:
                raise
            failures, ended_cleanly, was_refused = failures + 1, False, is_refused
        latest = Pod(api.find(container.url) or {})
        if latest.uid != container.pod.uid or (is_last and failures >= _MOST_FAILURES):
            return False
        # A stream also ends cleanly when the API server stops, so only the Pod can say that there is no more.
        is_last = not latest.is_live
        stop.wait(0 if is_last and not failures else POLL_SECONDS)
    return False
