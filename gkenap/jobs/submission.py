"""Checks a job or a sweep, and creates it. Nothing is built or created until all of it has passed."""

from collections.abc import Callable, Container, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from gkenap.cluster.jobsets import jobset_path
from gkenap.cluster.known_jobs import KnownJob, has_recorder, list_records, recorder_runs
from gkenap.cluster.session import Session
from gkenap.errors import Failed, Problem, Refused
from gkenap.jobs.control import AT_ONCE, create_job, free_name, require_open_queue
from gkenap.jobs.handle import SubmittedJob
from gkenap.jobs.held import Turn
from gkenap.jobs.jobset import build_jobset
from gkenap.jobs.parents import require_no_cycle, unfinished_parents
from gkenap.jobs.points import PlacedPoints, Point, left_to_run, points_of
from gkenap.jobs.preflight import Placement, preflight
from gkenap.jobs.quota_use import read_quota_use
from gkenap.jobs.references import require_references
from gkenap.jobs.spec import Job
from gkenap.jobs.status import JobStatus
from gkenap.jobs.stored_options import has_other_inputs, options_mark
from gkenap.jobs.sweep import SubmittedSweep
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.holds import data_of
from gkenap.kube.jobsets import JobSet
from gkenap.kube.sweeps import latest_points


class Submission:
    """One call of `submit`. `publish` gives the image of a job that brings its own code."""

    def __init__(
        self, session: Session, job: Job, publish: Callable[[Placement], str], tell: Callable[[str], None] | None
    ) -> None:
        self._session, self._job, self._publish, self._tell = session, job, publish, tell
        self._team = session.team(job.team)
        self._read_use = cache(lambda: read_quota_use(session, self._team, job))
        self._placement = self._place(job)
        self._pause = require_open_queue(session, self._placement)
        require_references(session, self._placement)
        self._parents = unfinished_parents(session, self._team, job.after) if job.after else []

    def as_one_job(self) -> SubmittedJob:
        session, job = self._session, self._job
        # By the JobSets, since the records may be far more, and are missing while the recorder is down.
        points = session.api.metadata(jobset_path(self._team.namespace), labelSelector=f"{labels.SWEEP}={job.name}")
        if points and not all(point.finished for point in self.known_points()):
            raise Failed(f"team {self._team.name} has a sweep {job.name}, which has not ended: choose another name")
        predecessor = free_name(session, self._team, job.name)
        manifest = Turn(self._parents).mark(self._manifest(self._placement, self._image()))
        created = create_job(session, self._team, manifest, predecessor)
        self._tell_of_delays(is_held=bool(self._parents))
        return SubmittedJob(session, created, self._placement, manifest)

    def as_sweep(self, points: Sequence[Point] = ()) -> SubmittedSweep:
        """Adds those of these points, or else of the job's, that the sweep lacks or that did not succeed."""
        known, points = self.known_points(), points or points_of(self._job)
        return self.as_points(left_to_run(self._job.name, points, known), known, len(points))

    def known_points(self) -> list[JobStatus]:
        """The latest job of each point that the sweep has had."""
        from gkenap.jobs.reading import read_statuses  # It loads the diagnosis, which one job does not need.

        return latest_points(read_statuses(self._session, [self._team], sweep=self._job.name))

    def as_points(self, points: Mapping[str, Point], known: Sequence[JobStatus], size: int) -> SubmittedSweep:
        """Adds these points, by name, to the sweep of the job's name."""
        session, job = self._session, self._job
        if other := next((point.user for point in known if point.user not in (None, session.user)), None):
            raise Refused(Problem("--name", f"the sweep {job.name} is {other}'s", "choose another name"))
        placed = PlacedPoints(job, points, self._place)
        jobsets = [*map(JobSet, session.api.metadata(jobset_path(self._team.namespace)))]
        if points and self._parents:
            require_no_cycle(job.name, self._parents, jobsets)
        predecessors = self._predecessors(list(points), {each.name for each in jobsets})
        image = self._image()
        manifests = placed.manifests(lambda each: self._manifest(each, image), self._parents, size)
        sample = next(iter(manifests.values()), None) or self._manifest(self._placement, image)
        kept = [each for each in known if each.name not in points]
        self._mind_earlier_results(kept, jobsets, JobSet(sample), adds=bool(points))
        self._create_all(manifests, predecessors)
        self._tell_of_delays(is_held=True)
        sweep = SubmittedSweep(session, KnownJob(self._team, job.name, "", JobSet()), self._placement, sample)
        sweep.added = list(points)
        return sweep

    def _place(self, job: Job) -> Placement:
        return preflight(job, self._session.profile, self._team, self._read_use)

    def _image(self) -> str:
        return self._job.image or self._publish(self._placement)

    def _manifest(self, placement: Placement, image: str) -> Json:
        manifest = build_jobset(placement, self._session.profile, image, self._session.user)
        manifest["metadata"]["annotations"] |= options_mark(self._job, image)
        return manifest

    def _predecessors(self, names: Sequence[str], there: Container[str]) -> dict[str, KnownJob | None]:
        session, team = self._session, self._team
        wanted = [name for name in (self._job.name, *names) if name in there]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return dict(zip(wanted, pool.map(lambda name: free_name(session, team, name), wanted), strict=True))

    def _create_all(self, manifests: Mapping[str, Json], predecessors: Mapping[str, KnownJob | None]) -> None:
        def create(name: str) -> KnownJob:
            return create_job(self._session, self._team, manifests[name], predecessors.get(name))

        names, pool = list(manifests), ThreadPoolExecutor(AT_ONCE)
        # One goes ahead, so that what the cluster refuses of all is refused once, with nothing made.
        for name in names[:1]:
            create(name)
        try:
            list(pool.map(create, names[1:]))
        except Failed as error:
            raise Failed(f"{error}\nSome points were made. The same command adds the rest.") from None
        finally:
            pool.shutdown(cancel_futures=True)

    def _mind_earlier_results(
        self, kept: Sequence[JobStatus], jobsets: Sequence[JobSet], sample: JobSet, *, adds: bool
    ) -> None:
        """Keeps the points that stay from passing for runs of this program with these inputs."""
        from gkenap.recorder.story import command_of  # Only a sweep needs the recorder's modules.

        first, options = sample.first_container, data_of(sample, labels.OPTIONS)
        given = {each.uid: data_of(each, labels.OPTIONS) for each in jobsets}
        if any(point.uid not in given for point in kept):
            own = f"{labels.SWEEP}={self._job.name}"
            records = list_records(self._session.api, [self._team.namespace], own, whole=True)
            given = {record.uid: record.options for record in records} | given
        others = sum(
            (point.image, point.command) != (first["image"], command_of(first))
            or has_other_inputs(given.get(point.uid, {}), options)
            for point in kept
        )
        if not others:
            return
        what = "another image, command, --env, --secret or --mount"
        said = f"{others} of the points of {self._job.name} ran, or will run, with {what}"
        if not adds:
            raise Refused(Problem("--name", f"{said}, and none is missing or failed", "choose another name"))
        if self._tell:
            self._tell(f"{said}, and stay as they are. To run all anew, choose another --name.")

    def _tell_of_delays(self, *, is_held: bool) -> None:
        if not self._tell:
            return
        if self._pause:
            self._tell(self._pause)
        if has_recorder(self._session) and not recorder_runs(self._session):
            effect = "The job waits until it is back." if is_held else "The job will run, but its record may have gaps."
            self._tell(f"The recorder is down (see `gkenap doctor`). {effect}")
