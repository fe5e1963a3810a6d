"""Reads jobs' statuses from the cluster."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from gkenap.cluster.api import path
from gkenap.cluster.jobsets import kueue_api, list_in, pods_of
from gkenap.cluster.session import Session
from gkenap.diagnosis.reasons import event_key, short_reason
from gkenap.jobs.status import JobStatus, job_status
from gkenap.kube import labels
from gkenap.kube.events import Event
from gkenap.kube.fields import Json
from gkenap.kube.jobsets import JobSet
from gkenap.kube.kinds import JOBSET_API
from gkenap.kube.pods import Pod
from gkenap.kube.workloads import Workload
from gkenap.profile import Team


def read_status(session: Session, team: Team, jobset: JobSet) -> JobStatus:
    """One job's status."""
    url = path(kueue_api(session), "workloads", team.namespace)
    workloads = session.api.items(url, labelSelector=f"{labels.JOB_UID}={jobset.uid}")
    return _statuses(session, {team.namespace: team}, [jobset], workloads, pods_of(session.api, jobset))[0]


def read_statuses(session: Session) -> list[JobStatus]:
    """The status of every job of the session's teams, the oldest first."""
    teams = {team.namespace: team for team in session.teams()}
    api, kueue, namespaces = session.api, kueue_api(session), list(teams)
    with ThreadPoolExecutor() as pool:
        jobsets = pool.submit(list_in, api, namespaces, JOBSET_API, "jobsets")
        workloads = pool.submit(list_in, api, namespaces, kueue, "workloads")
        pods = pool.submit(list_in, api, namespaces, "v1", "pods", labelSelector=labels.JOBSET)
    statuses = _statuses(
        session, teams, [*map(JobSet, jobsets.result())], workloads.result(), [*map(Pod, pods.result())]
    )
    return sorted(statuses, key=lambda status: (status.created, status.name))


def _statuses(
    session: Session, teams: dict[str, Team], jobsets: list[JobSet], workloads: list[Json], pods: list[Pod]
) -> list[JobStatus]:
    by_uid = {workload.job_uid: workload for workload in map(Workload, workloads)}
    by_name: dict[tuple[str, str], list[Pod]] = defaultdict(list)
    for pod in pods:
        by_name[pod.namespace, pod.label(labels.JOBSET)].append(pod)
    found = []
    for jobset in jobsets:
        workload, named = by_uid.get(jobset.uid, Workload()), by_name[jobset.namespace, jobset.name]
        found.append((job_status(jobset, workload, named, teams[jobset.namespace].name), jobset, workload, named))
    # Only a job that has its quota and no running Pods needs events to explain it.
    pending = sorted({status.namespace for status, *_ in found if status.state == "Pending"})
    events: dict[str, list[Event]] = defaultdict(list)
    telling = "reason!=Scheduled,reason!=SuccessfulCreate"
    for event in map(Event, list_in(session.api, pending, "v1", "events", fieldSelector=telling)):
        events[event_key(event)].append(event)
    return [
        replace(status, reason=short_reason(status.state, jobset, workload, named, events))
        for status, jobset, workload, named in found
    ]
