"""Reads jobs from the cluster, within the teams that a session acts for."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from re import fullmatch

from gkenap import labels
from gkenap.cluster.api import Api, ApiError, Json, path
from gkenap.cluster.session import Session
from gkenap.diagnosis.reasons import event_key, short_reason
from gkenap.errors import Problem, Refused, suggest
from gkenap.jobs.spec import DNS_NAME
from gkenap.jobs.status import JobStatus, job_status
from gkenap.profile import Team

_MOST_NAMESPACES_ONE_BY_ONE = 4


def jobset_path(namespace: str, name: str = "") -> str:
    return path(labels.JOBSET_API, "jobsets", namespace, name)


def kueue_api(session: Session) -> str:
    """Generated queues are v1beta2; with the user's own, Kueue may be older than that."""
    if session.profile.queueing == "generated":
        return labels.KUEUE_API
    return session.preferred_version("kueue.x-k8s.io") or labels.KUEUE_API


def find_job(session: Session, name: str, teams: Sequence[Team] | None = None) -> tuple[Team, Json] | None:
    if not fullmatch(DNS_NAME, name):
        raise Refused(Problem("NAME", f"{name!r} is not a job's name", "see `gkenap job list`"))
    by_namespace = {team.namespace: team for team in teams or session.teams()}
    found = _in_teams(
        session.api, list(by_namespace), labels.JOBSET_API, "jobsets", fieldSelector=f"metadata.name={name}"
    )
    if len(found) > 1:
        owners = [by_namespace[each["metadata"]["namespace"]].name for each in found]
        raise Refused(Problem("--team", f"is required, since several teams have a job {name}", suggest("", owners)))
    return (by_namespace[found[0]["metadata"]["namespace"]], found[0]) if found else None


def require_job(session: Session, name: str, teams: Sequence[Team] | None = None) -> tuple[Team, Json]:
    if found := find_job(session, name, teams):
        return found
    teams = teams or session.teams()
    scope = f"team {teams[0].name} has" if len(teams) == 1 else "your teams have"
    raise Refused(
        Problem("NAME", f"{scope} no job {name}; it may have expired or been cancelled", "see `gkenap job list`")
    )


def pods_of(api: Api, jobset: Json) -> list[Json]:
    metadata = jobset["metadata"]
    pods = api.items(path("v1", "pods", metadata["namespace"]), labelSelector=f"{labels.JOBSET}={metadata['name']}")
    # An earlier job of the same name may still have Pods on their way out.
    return [pod for pod in pods if pod["metadata"]["labels"].get(labels.JOBSET_UID, metadata["uid"]) == metadata["uid"]]


def read_status(session: Session, team: Team, jobset: Json) -> JobStatus:
    url = path(kueue_api(session), "workloads", team.namespace)
    workloads = session.api.items(url, labelSelector=f"{labels.JOB_UID}={jobset['metadata']['uid']}")
    return _statuses(session, {team.namespace: team}, [jobset], workloads, pods_of(session.api, jobset))[0]


def read_statuses(session: Session) -> list[JobStatus]:
    teams = {team.namespace: team for team in session.teams()}
    api, kueue, namespaces = session.api, kueue_api(session), list(teams)
    with ThreadPoolExecutor() as pool:
        jobsets = pool.submit(_in_teams, api, namespaces, labels.JOBSET_API, "jobsets")
        workloads = pool.submit(_in_teams, api, namespaces, kueue, "workloads")
        pods = pool.submit(_in_teams, api, namespaces, "v1", "pods", labelSelector=labels.JOBSET)
    statuses = _statuses(session, teams, jobsets.result(), workloads.result(), pods.result())
    return sorted(statuses, key=lambda status: (status.created, status.name))


def _statuses(
    session: Session, teams: dict[str, Team], jobsets: list[Json], workloads: list[Json], pods: list[Json]
) -> list[JobStatus]:
    by_uid = {each["metadata"].get("labels", {}).get(labels.JOB_UID): each for each in workloads}
    by_job: dict[tuple[str, str], list[Json]] = defaultdict(list)
    for pod in pods:
        by_job[pod["metadata"]["namespace"], pod["metadata"]["labels"][labels.JOBSET]].append(pod)
    found = []
    for jobset in jobsets:
        metadata = jobset["metadata"]
        workload, own = by_uid.get(metadata["uid"]), by_job[metadata["namespace"], metadata["name"]]
        found.append((job_status(jobset, workload, own, teams[metadata["namespace"]].name), jobset, workload, own))
    # Only a job that has its quota and no running Pods needs events to explain it.
    pending = sorted({status.namespace for status, *_ in found if status.state == "Pending"})
    events: dict[str, list[Json]] = defaultdict(list)
    for event in _in_teams(
        session.api, pending, "v1", "events", fieldSelector="reason!=Scheduled,reason!=SuccessfulCreate"
    ):
        events[event_key(event)].append(event)
    return [
        replace(status, reason=short_reason(status.state, jobset, workload, own, events))
        for status, jobset, workload, own in found
    ]


def _in_teams(api: Api, namespaces: Sequence[str], api_version: str, plural: str, **query: str) -> list[Json]:
    if len(namespaces) > _MOST_NAMESPACES_ONE_BY_ONE:
        try:
            wanted = set(namespaces)
            return [
                each
                for each in api.items(path(api_version, plural), **query)
                if each["metadata"]["namespace"] in wanted
            ]
        except ApiError as error:
            # A member of many teams may read each of them, but not the cluster.
            if error.status != 403:
                raise
    return [each for namespace in namespaces for each in api.items(path(api_version, plural, namespace), **query)]
