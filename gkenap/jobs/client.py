"""The job helper as a Python API. The command line is a thin layer over it."""

import builtins
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gkenap.cluster.session import Session
from gkenap.cluster.target import Target, with_remembered
from gkenap.errors import Problem, Refused, refuse_if, suggest
from gkenap.jobs.held import Turn, unknown_parents
from gkenap.jobs.jobset import build_jobset
from gkenap.jobs.network.compute_domain import with_its_domain
from gkenap.jobs.preflight import Placement, preflight
from gkenap.jobs.spec import OPTIONS, Duration, Job
from gkenap.kube.fields import Json

# The methods import these as they need them: a dry run must not pay for the Kubernetes client or the diagnosis.
if TYPE_CHECKING:
    from gkenap.diagnosis.judge import Diagnosis
    from gkenap.jobs.capacity import Capacity
    from gkenap.jobs.handle import JobHandle, SubmittedJob
    from gkenap.jobs.logs.lines import LogLine
    from gkenap.jobs.status import JobStatus
    from gkenap.jobs.submission import Submission
    from gkenap.jobs.times import Time
    from gkenap.jobs.usage import Grouping, UsageReport


@dataclass(frozen=True, repr=False)
class CheckedJob:
    """A job that passed the check: where it would run, and its JobSet."""

    placement: Placement
    manifest: Json
    """Its JobSet; for a sweep, that of the first point."""
    further_points: Sequence[Json] = ()

    @property
    def manifests(self) -> list[Json]:
        """All that `submit` would create, in order: each JobSet, after its ComputeDomain if it has one."""
        return [body for jobset in (self.manifest, *self.further_points) for body in with_its_domain(jobset)]

    def __repr__(self) -> str:
        return f"<CheckedJob {self.placement.job.name}: {self.placement}>"


class Jobs:
    """The jobs of one cluster. Bad input raises `Refused`, and an operation that did not work raises `Failed`.

    With no target, it uses the same cluster and team as the commands. If the cluster is out of reach, calls keep trying
    for 2 minutes, and say why in a warning to the logger `gkenap`. `wait` and `logs` keep trying for 10, once they have
    found their job. Where a call takes `tell`, that function is given the progress messages and notes that the command
    would print; try `tell=print`.
    """

    def __init__(self, target: Target | None = None) -> None:
        if not isinstance(target, Target | None):
            fix = 'write Target(stack="dev") or Target(profile=...)'
            raise Refused(Problem("target", f"must be a Target, not {type(target).__name__}", fix))
        self.session = Session(with_remembered(target or Target()))

    def check(self, job: Job) -> CheckedJob:
        """Checks the job as a dry run does, and builds and creates nothing. Given a Profile, it needs no cluster."""
        offline = bool(self.session.target.profile or self.session.target.stack)
        placement = self._place(job, offline=offline)
        image = job.image or f"{self._repository(placement)}:not-built-in-a-dry-run"
        profile, parents = self.session.profile, unknown_parents(job)
        if not job.sweep:
            return CheckedJob(placement, Turn(parents).mark(build_jobset(placement, profile, image)))
        from gkenap.jobs.points import PlacedPoints, named, points_of

        points = named(job.name, points_of(job))
        placed = PlacedPoints(job, points, lambda point: preflight(point, profile, placement.team))
        first, *rest = placed.manifests(lambda each: build_jobset(each, profile, image), parents, len(points)).values()
        return CheckedJob(placement, first, rest)

    def submit(self, job: Job, tell: Callable[[str], None] | None = None) -> "SubmittedJob":
        """Checks the job, queues it, and returns its handle, which for a sweep is a `SubmittedSweep`."""
        submission = self._begin(job, tell)
        return submission.as_sweep() if job.sweep else submission.as_one_job()

    def rerun(self, earlier: str, /, *, tell: Callable[[str], None] | None = None, **changes: Any) -> "SubmittedJob":
        """Submits the job named `earlier` again; of a sweep, the points that did not succeed.

        `changes` are fields of a `Job`, as in `rerun("train", num_nodes=4)`.
        """
        from gkenap.jobs.rerun import rerun

        refuse_if(Problem(key, "is not a field of a Job", suggest(key, OPTIONS)) for key in changes.keys() - OPTIONS)
        return rerun(self.session, _name(earlier), changes, lambda job: self._begin(job, tell))

    def shell(self, job: Job, *, keep: Duration | None = None, tell: Callable[[str], None] | None = None) -> int:
        """Queues the job as a shell on this process's terminal, and returns the shell's exit status.

        `keep` is how long it keeps its machine once its connection is lost.
        """
        from gkenap.jobs.interactive.shell_job import ShellSubmission

        say = tell or (lambda _: None)
        return ShellSubmission(self.session, _job(job), keep, lambda place: self._publish(place, tell), say).run()

    def get(self, name: "str | JobStatus", *, own_team_only: bool = False) -> "JobHandle":
        """The handle of the latest job or sweep of that name, or of the job with that ID or status.

        A name is looked for in all your teams. With `own_team_only`, it is looked for only in the team that you submit
        to.
        """
        return self._handle(name, own_team_only=own_team_only)

    def list(self, *, mine: bool = False, sweep: str | None = None) -> "builtins.list[JobStatus]":
        """The status of each of your teams' jobs and sweeps, the oldest first; or of one sweep's points."""
        from gkenap.jobs.reading import read_statuses
        from gkenap.jobs.sweep import Sweep
        from gkenap.jobs.sweep_status import with_sweeps_as_one

        if sweep is None:
            found = with_sweeps_as_one(read_statuses(self.session))
        elif isinstance(handle := self._handle(sweep), Sweep):
            found = handle.points()
        else:
            raise Refused(Problem("--sweep", f"{sweep} is a job, and has no points", "see `gkenap job list`"))
        return [job for job in found if not mine or job.user == self.session.user]

    def status(self, name: "str | JobHandle") -> "JobStatus":
        """As `JobHandle.status`, for the job of that name."""
        return self._handle(name).status()

    def wait(
        self,
        name: "str | JobHandle",
        timeout: Duration | None = None,
        on_change: "Callable[[JobStatus], None] | None" = None,
    ) -> "JobStatus":
        """As `JobHandle.wait`, for the job of that name."""
        return self._handle(name).wait(timeout, on_change)

    def logs(
        self, name: "str | JobHandle", *, tell: Callable[[str], None] | None = None, **flags: Any
    ) -> "Iterator[LogLine]":
        """As `JobHandle.logs`. It also finds a job that has left no JobSet and no record, in Cloud Logging."""
        from gkenap.cluster.known_jobs import has_recorder, require_job
        from gkenap.jobs.handle import WATCH_RETRY_SECONDS
        from gkenap.jobs.logs.archive import last_logged_job
        from gkenap.jobs.logs.reading import read_logs
        from gkenap.jobs.logs.request import LogRequest
        from gkenap.jobs.sweep import Sweep, find_named

        if not isinstance(name, str):
            return self._handle(name).logs(tell=tell, **flags)
        request, session = LogRequest(**flags), self.session
        if isinstance(job := find_named(session, name), Sweep):
            return job.logs(tell=tell, **flags)
        # With no recorder, a later job of the name may have come and gone since the last that is on record.
        if not job or not (job.jobset or "@" in name or has_recorder(session)):
            logged = last_logged_job(session, name)
            job = logged if logged and (not job or logged.uid != job.uid) else job or require_job(session, name)
        return read_logs(session.retrying_for(WATCH_RETRY_SECONDS), job, request, tell or (lambda _: None))

    def inspect(self, name: "str | JobHandle", *, namespace: str | None = None, pod: bool = False) -> "Diagnosis":
        """As `JobHandle.inspect`. With `pod`, the name is that of any Pod. `namespace` is by default your team's."""
        from gkenap.diagnosis.live_job import inspect_pod, job_in
        from gkenap.jobs.handle import JobHandle

        if pod and isinstance(name, str):
            return inspect_pod(self.session, name, namespace)
        if namespace and isinstance(name, str):
            name = JobHandle(self.session, job_in(self.session, name, namespace))
        return self._handle(name).inspect()

    def cancel(self, name: "str | JobHandle", *, force: bool = False) -> None:
        """As `JobHandle.cancel`. A name is looked for only in the team that you submit to."""
        self._handle(name, own_team_only=True).cancel(force=force)

    def capacity(self) -> "builtins.list[Capacity]":
        """The hardware that your teams can use: for each kind its quota, use, waiting jobs and prices."""
        from gkenap.jobs.capacity import read_capacity

        return read_capacity(self.session)

    def usage(self, *, by: "Grouping" = "user", since: "Time" = "7d", until: "Time | None" = None) -> "UsageReport":
        """What jobs used, cost, lost and waited in a period: your teams' jobs, or all if you may read them all."""
        from gkenap.jobs.usage_reading import read_usage

        return read_usage(self.session, by, since, until)

    def _handle(self, job: object, *, own_team_only: bool = False) -> "JobHandle":
        from gkenap.cluster.known_jobs import require_job
        from gkenap.jobs.handle import JobHandle
        from gkenap.jobs.status import JobStatus
        from gkenap.jobs.sweep import find_named

        if isinstance(job, JobHandle):
            return job
        if isinstance(job, JobStatus):
            name, teams = job.id, [self.session.team(job.team)]
        else:
            name, teams = _name(job), [self.session.team()] if own_team_only else []
        found = find_named(self.session, name, teams) or require_job(self.session, name, teams)
        return found if isinstance(found, JobHandle) else JobHandle(self.session, found)

    def _begin(self, job: Job, tell: Callable[[str], None] | None) -> "Submission":
        from gkenap.jobs.submission import Submission

        return Submission(self.session, _job(job), lambda place: self._publish(place, tell), tell)

    def _place(self, job: Job, *, offline: bool) -> Placement:
        team = self.session.team(_job(job).team, offline=offline)
        if offline:
            return preflight(job, self.session.profile, team)
        from gkenap.jobs.quota_use import read_quota_use

        return preflight(job, self.session.profile, team, lambda: read_quota_use(self.session, team, job))

    def _repository(self, placement: Placement) -> str:
        from gkenap.jobs.image import repository

        cluster = self.session.profile.cluster
        setting = os.environ.get("GCLUSTER_IMAGE_REPO", "")
        return repository(setting, cluster.project, cluster.region, placement.team.registry)

    def _publish(self, placement: Placement, tell: Callable[[str], None] | None) -> str:
        from gkenap.jobs.image import publish

        job = placement.job
        where, arch, api = self._repository(placement), placement.hardware.machine.arch, self.session.api
        # Only a connection to GKE is sure to have a Google token.
        is_teams = placement.team.registry and where.startswith(f"{placement.team.registry}/")
        token = api.token() if is_teams and api.connection.server else ""
        image = publish(job.base_image or "", Path(job.build_context or ""), where, arch, token)
        if tell:
            tell(str(image))
        return image.reference


def _job(given: object) -> Job:
    if not isinstance(given, Job):
        raise Refused(Problem("job", f"must be a Job, not {type(given).__name__}", "write Job(name=..., ...)"))
    return given


def _name(given: object) -> str:
    if not isinstance(given, str):
        raise Refused(Problem("NAME", f"must be a job's name or handle, not {type(given).__name__}"))
    return given
