"""The handle of one job in the cluster."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from numbers import Real

from gkenap.cluster.session import Session
from gkenap.diagnosis.judge import Diagnosis
from gkenap.diagnosis.live_job import inspect_job
from gkenap.errors import Problem, Refused
from gkenap.jobs.control import await_end, delete_job, require_latest
from gkenap.jobs.logs import LogLine, logs_of
from gkenap.jobs.preflight import Placement
from gkenap.jobs.reading import read_status
from gkenap.jobs.spec import Duration
from gkenap.jobs.status import JobStatus
from gkenap.kube.durations import parse_duration
from gkenap.kube.fields import Json
from gkenap.kube.jobsets import JobSet
from gkenap.profile import Team

# How long an outage of the cluster is sat out while a job is watched.
WATCH_RETRY_SECONDS = 600


def _ignore(_: object) -> None:
    pass


class JobHandle:
    """One job. It never stands for a later job that has taken its name."""

    def __init__(self, session: Session, team: Team, jobset: JobSet) -> None:
        self._session, self._team, self._jobset = session, team, jobset
        self.name, self.team = jobset.name, team.name

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name!r}, team={self.team!r})"

    def status(self) -> JobStatus:
        """Its status now."""
        return read_status(self._session, self._team, require_latest(self._session, self._jobset))

    def wait(self, timeout: Duration | None = None, on_change: Callable[[JobStatus], None] | None = None) -> JobStatus:
        """Its last status, whether it succeeded or failed. After `timeout` it raises `Failed`, and the job runs on."""
        seconds, session = _seconds(timeout), self._session.retrying_for(WATCH_RETRY_SECONDS)
        return await_end(session, self._team, require_latest(session, self._jobset), seconds, on_change or _ignore)

    def logs(self, *, follow: bool = False, tell: Callable[[str], None] | None = None) -> Iterator[LogLine]:
        """Its output, once it has started. `tell` hears what it is waiting for."""
        return logs_of(
            self._session.retrying_for(WATCH_RETRY_SECONDS),
            self._team,
            self._jobset,
            follow=follow,
            tell=tell or _ignore,
        )

    def inspect(self) -> Diagnosis:
        """Why it is in the state that it is in."""
        return inspect_job(self._session, require_latest(self._session, self._jobset).name, self._team.namespace)

    def cancel(self) -> None:
        """Deletes it and its Pods. It does nothing if the job is gone already."""
        delete_job(self._session, self._jobset)


class SubmittedJob(JobHandle):
    """The handle that `submit` returns, which also knows what was submitted."""

    def __init__(self, session: Session, jobset: JobSet, placement: Placement, manifest: Json) -> None:
        super().__init__(session, placement.team, jobset)
        self.placement, self.manifest = placement, manifest


def _seconds(timeout: object) -> float | None:
    try:
        seconds = parse_duration(timeout) if isinstance(timeout, str) else timeout
    except ValueError as error:
        raise Refused(Problem("timeout", f"{timeout!r} {error}")) from None
    seconds = seconds.total_seconds() if isinstance(seconds, timedelta) else seconds
    if seconds is None:
        return None
    if isinstance(seconds, Real) and not isinstance(seconds, bool) and float(seconds) >= 0:
        return float(seconds)
    raise Refused(
        Problem("timeout", f"{timeout!r:.40} is not a length of time", "give seconds, a timedelta, or text such as 2h")
    )
