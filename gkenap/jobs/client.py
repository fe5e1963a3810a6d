"""The job helper as a Python API. The command line is a thin layer over it."""

import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gkenap import labels
from gkenap.cluster.session import Session, Target
from gkenap.errors import Failed, Problem, Refused
from gkenap.jobs.jobset import Json, build_jobset
from gkenap.jobs.preflight import Placement, preflight
from gkenap.jobs.queue_state import why_closed
from gkenap.jobs.spec import Job
from gkenap.jobs.status import JobStatus

if TYPE_CHECKING:
    from gkenap.diagnosis.judge import Diagnosis
    from gkenap.jobs.logs import LogLine

# The methods import the Kubernetes client as they need it: a dry run must not pay for it.

_PATIENCE_WHILE_WATCHING = 600
_LONGEST_POLL_SECONDS = 10


def _ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Submission:
    placement: Placement
    manifest: Json


class Jobs:
    """Raises `Refused` for bad input and `Failed` for an operation that did not work."""

    def __init__(self, target: Target | None = None) -> None:
        self.session = Session(target or Target())

    def check(self, job: Job) -> Submission:
        """The pre-flight and the JobSet, with nothing built or created. Given a Profile, it needs no cluster."""
        placement = self._place(job, offline=bool(self.session.target.profile or self.session.target.stack))
        image = job.image or f"{self._repository()}:not-built-in-a-dry-run"
        return Submission(placement, build_jobset(placement, self.session.profile, image))

    def submit(self, job: Job, tell: Callable[[str], None] = _ignore) -> Submission:
        from gkenap.cluster.api import ApiError
        from gkenap.jobs.reading import jobset_path

        placement = self._place(job, offline=False)
        namespace, api = placement.team.namespace, self.session.api
        self._check_queue(placement)
        manifest = build_jobset(placement, self.session.profile, job.image or self._publish(placement, tell))
        # A create that is retried can meet the JobSet that its first attempt made; this tells it from another's.
        token = manifest["metadata"]["annotations"][labels.SUBMISSION] = uuid.uuid4().hex
        try:
            api.call("POST", jobset_path(namespace), manifest)
        except ApiError as error:
            existing = api.find(jobset_path(namespace, job.name)) if error.status == 409 else None
            if not existing:
                raise
            if existing["metadata"].get("annotations", {}).get(labels.SUBMISSION) != token:
                fix = f"choose another name, or remove it with `gkenap job cancel {job.name}`"
                raise Failed(f"team {placement.team.name} already has a job {job.name}: {fix}") from None
        return Submission(placement, manifest)

    def list(self) -> list[JobStatus]:
        """The oldest first."""
        from gkenap.jobs.reading import read_statuses

        return read_statuses(self.session)

    def status(self, name: str) -> JobStatus:
        from gkenap.jobs.reading import read_status, require_job

        return read_status(self.session, *require_job(self.session, name))

    def inspect(self, name: str, *, namespace: str | None = None, pod: bool = False) -> "Diagnosis":
        """Why the job is in the state that it is in. With `pod`, the name is that of any Pod."""
        from gkenap.diagnosis.live_job import inspect_job, inspect_pod

        return (inspect_pod if pod else inspect_job)(self.session, name, namespace)

    def wait(
        self, name: str, timeout: float | None = None, on_change: Callable[[JobStatus], None] = _ignore
    ) -> JobStatus:
        """The job's last status, whether it succeeded or failed. Giving up leaves it running."""
        from gkenap.jobs.reading import jobset_path, read_status, require_job

        team, jobset = require_job(self.session, name)
        api, uid, started, last = self.session.api, jobset["metadata"]["uid"], time.monotonic(), None
        api.patience = _PATIENCE_WHILE_WATCHING
        while True:
            status = read_status(self.session, team, jobset)
            if (status.state, status.reason) != last:
                on_change(status)
                last = (status.state, status.reason)
            if status.finished:
                return status
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise Failed(f"{name} is still {status.state.lower()} after {timeout:g}s; it was left as it is")
            time.sleep(min(max(0.5, waited / 30), _LONGEST_POLL_SECONDS))
            latest = api.find(jobset_path(team.namespace, name))
            if not latest or latest["metadata"]["uid"] != uid:
                raise Failed(f"{name} was cancelled, or expired, before its result could be read")
            jobset = latest

    def logs(self, name: str, *, follow: bool = False, tell: Callable[[str], None] = _ignore) -> "Iterator[LogLine]":
        """Waits for the job to start. `tell` hears what it is waiting for."""
        from gkenap.jobs.logs import job_logs

        self.session.teams()
        self.session.api.get("/version")  # An unreachable cluster is reported now, not after the long patience.
        self.session.api.patience = _PATIENCE_WHILE_WATCHING
        return job_logs(self.session, name, follow=follow, tell=tell)

    def cancel(self, name: str) -> None:
        """Deletes the job and its Pods, in the user's own team only."""
        from gkenap.cluster.api import ApiError
        from gkenap.jobs.reading import jobset_path, require_job

        team, jobset = require_job(self.session, name, [self.session.team()])
        options = {"propagationPolicy": "Background", "preconditions": {"uid": jobset["metadata"]["uid"]}}
        try:
            self.session.api.call("DELETE", jobset_path(team.namespace, name), options)
        except ApiError as error:
            if error.status not in (404, 409):  # Gone already, perhaps by this call's own first attempt.
                raise

    def _place(self, job: Job, *, offline: bool) -> Placement:
        return preflight(job, self.session.profile, self.session.team(job.team, offline=offline))

    def _check_queue(self, placement: Placement) -> None:
        from gkenap.cluster.api import ApiError, path
        from gkenap.jobs.reading import kueue_api

        if not placement.queue:
            return
        api, version, namespace = self.session.api, kueue_api(self.session), placement.team.namespace

        def find_cluster_queue(name: str) -> Json | None:
            # Someone who is in no team may lack the right.
            with suppress(ApiError):
                return api.get(path(version, "clusterqueues", name=name))
            return None

        if why := why_closed(api.find(path(version, "localqueues", namespace, placement.queue)), find_cluster_queue):
            raise Refused(Problem("queue", f"{namespace}/{placement.queue} {why}", "run `gkenap doctor`"))

    def _repository(self) -> str:
        from gkenap.jobs.image import repository

        cluster = self.session.profile.cluster
        return repository(os.environ.get("GCLUSTER_IMAGE_REPO", ""), cluster.project, cluster.region)

    def _publish(self, placement: Placement, tell: Callable[[str], None]) -> str:
        from gkenap.jobs.image import publish

        job = placement.job
        image = publish(
            job.base_image or "", Path(job.build_context or ""), self._repository(), placement.hardware.machine.arch
        )
        left_out = f"; left out: {', '.join(image.left_out)}" if image.left_out else ""
        tell(f"Pushed {image.files} files ({image.size / 2**20:.1f} MiB) as {image.reference}{left_out}")
        return image.reference
