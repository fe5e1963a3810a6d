"""What the helper does to a job in the cluster: creates it, waits for it and deletes it."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from gkenap.cluster.api import ApiError, path
from gkenap.cluster.jobsets import jobset_path, kueue_api, read_again
from gkenap.cluster.session import Session
from gkenap.errors import Failed, Problem, Refused
from gkenap.jobs.preflight import Placement
from gkenap.jobs.queue_state import why_closed
from gkenap.jobs.reading import read_status
from gkenap.jobs.status import JobStatus
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.jobsets import JobSet
from gkenap.profile import Team

_LONGEST_POLL_SECONDS = 10


def require_open_queue(session: Session, placement: Placement) -> None:
    """Refuses a job whose queue is missing or stopped."""
    if not placement.queue:
        return
    api, version, namespace = session.api, kueue_api(session), placement.team.namespace

    def find_cluster_queue(name: str) -> Json | None:
        # Someone who is in no team may lack the right.
        with suppress(ApiError):
            return api.get(path(version, "clusterqueues", name=name))
        return None

    if why := why_closed(api.find(path(version, "localqueues", namespace, placement.queue)), find_cluster_queue):
        raise Refused(Problem("queue", f"{namespace}/{placement.queue} {why}", "run `gkenap doctor`"))


def create_job(session: Session, team: Team, manifest: Json) -> JobSet:
    """Creates the JobSet, and returns it as the cluster has it."""
    # A create that is retried can meet the JobSet that its first attempt made; this tells it from another's.
    token = manifest["metadata"]["annotations"][labels.SUBMISSION] = uuid.uuid4().hex
    name = manifest["metadata"]["name"]
    try:
        return JobSet(session.api.call("POST", jobset_path(team.namespace), manifest))
    except ApiError as error:
        if error.status != 409 or not (existing := JobSet(session.api.find(jobset_path(team.namespace, name)) or {})):
            raise
    if existing.annotation(labels.SUBMISSION) != token:
        fix = f"choose another name, or remove it with `gkenap job cancel {name}`"
        raise Failed(f"team {team.name} already has a job {name}: {fix}")
    return existing


def await_end(
    session: Session, team: Team, jobset: JobSet, timeout: float | None, on_change: Callable[[JobStatus], None]
) -> JobStatus:
    """The job's last status. Raises `Failed` if the timeout passes first, or if the job is deleted."""
    started, last = time.monotonic(), None
    while True:
        status = read_status(session, team, jobset)
        if (status.state, status.reason) != last:
            on_change(status)
            last = (status.state, status.reason)
        if status.finished:
            return status
        waited = time.monotonic() - started
        if timeout is not None and waited >= timeout:
            raise Failed(f"{jobset.name} is still {status.state.lower()} after {timeout:g}s; it was left as it is")
        time.sleep(min(max(0.5, waited / 30), _LONGEST_POLL_SECONDS))
        jobset = require_latest(session, jobset)


def require_latest(session: Session, jobset: JobSet) -> JobSet:
    """The JobSet as it is now. Raises `Failed` if it is gone."""
    if latest := read_again(session.api, jobset):
        return latest
    raise Failed(f"{jobset.name} was cancelled, or expired, before its result could be read")


def delete_job(session: Session, jobset: JobSet) -> None:
    """Deletes that JobSet and its Pods, and never a later job of the same name."""
    options = {"propagationPolicy": "Background", "preconditions": {"uid": jobset.uid}}
    try:
        session.api.call("DELETE", jobset_path(jobset.namespace, jobset.name), options)
    except ApiError as error:
        if error.status not in (404, 409):  # Gone already, perhaps by this call's own first attempt.
            raise
