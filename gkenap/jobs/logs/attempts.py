"""A job's attempts, by its record where it has one, and else by its JobSet's count of restarts."""

import time

from gkenap.cluster.known_jobs import KnownJob
from gkenap.diagnosis.ending_words import in_short
from gkenap.jobs.logs.lines import SECOND, nanos_of
from gkenap.kube import labels
from gkenap.kube.fields import number, text
from gkenap.kube.pods import Pod
from gkenap.kube.records import Attempt, pod_suffix

DELAY = 60 * SECOND
"""How long a line can take to arrive in Cloud Logging."""
_FATES = {"crashed": "crashed", "interrupted": "was interrupted", "requeued": "was requeued"}


def recorded(job: KnownJob, attempt: int) -> Attempt | None:
    """What the record says of the attempt with that number."""
    return next((each for each in job.record.attempts if each.number == attempt), None) if job.record else None


def has_just_ended(attempt: Attempt) -> bool:
    """Whether its last lines may still be on their way to Cloud Logging."""
    return not 0 < nanos_of(attempt.ended) < time.time_ns() - DELAY


def attempt_number(job: KnownJob, pod: str, restart: int, seen: str) -> int:
    """The attempt of a Pod with that name and restart label, which was seen at that time. The record may lag."""
    if not job.record:
        return restart + 1
    found = job.record.attempt_of(pod, restart, seen)
    if found and (pod_suffix(pod) in found.pods or not (found.began and found.ended) or seen[:19] <= found.ended[:19]):
        return found.number
    before = found or next((each for each in reversed(job.record.attempts) if each.restart < restart), None)
    return before.number + max(1, restart - before.restart) if before else restart + 1


def attempt_of_pod(job: KnownJob, pod: Pod) -> int:
    """The attempt that a Pod belongs to."""
    restart = number(pod.label(labels.RESTART_ATTEMPT))
    return attempt_number(job, pod.name, restart, text(pod, "metadata", "creationTimestamp"))


def last_attempt(job: KnownJob, pods: list[Pod]) -> int:
    """The number of the latest attempt. A job that has yet to start is at its first."""
    in_record = [each.number for each in job.record.attempts] if job.record else []
    return max(job.jobset.attempt + 1, *in_record, *(attempt_of_pod(job, pod) for pod in pods), 1)


def restart_label(job: KnownJob, attempt: int) -> int | None:
    """The restart count that an attempt's Pods carry, if it is known."""
    if not job.record:
        return attempt - 1
    found = recorded(job, attempt)
    return found.restart if found else None


def heading(job: KnownJob, attempt: int) -> str:
    """The line that stands between the output of two attempts."""
    before = recorded(job, attempt - 1)
    fate = _FATES.get(before.fate) if before else None
    if before and before.ending and before.ending.cause != "unknown":
        fate = f"ended: {in_short(before.ending)}"
    return f"--- Attempt {attempt}" + (f", after attempt {attempt - 1} {fate}" if fate else "") + " ---"
