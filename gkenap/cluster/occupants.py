"""The jobs and volumes that removing a namespace, a queue or the cluster would take with it, or hang on."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from gkenap import labels
from gkenap.cluster.api import Api, ApiError, Json, path
from gkenap.cluster.discovery import Discovery
from gkenap.errors import Failed, Problem, first_few, refuse_if
from gkenap.jobs.status import holds

CONFIRM = "GKENAP_DELETE_JOBS"
_SHOWN = 20
_DRAIN_SECONDS = 300


@dataclass(frozen=True, order=True)
class Occupant:
    kind: str
    namespace: str
    name: str
    api_version: str

    def __str__(self) -> str:
        return f"{'volume' if self.kind == 'PersistentVolumeClaim' else self.kind} {self.namespace}/{self.name}"


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "yes")


def occupants(api: Api, holders: Collection[str], owner: str, *, whole_cluster: bool = False) -> list[Occupant]:
    """`holders` are `Kind/namespace/name`. What the stack itself declares is Pulumi's to delete, and is left out."""

    def doomed(each: Json) -> bool:
        return whole_cluster or f"Namespace//{each['metadata']['namespace']}" in holders

    def queued_here(workload: Json) -> bool:
        admitted_by = workload.get("status", {}).get("admission", {}).get("clusterQueue")
        local = f"LocalQueue/{workload['metadata']['namespace']}/{workload['spec'].get('queueName')}"
        return local in holders or f"ClusterQueue//{admitted_by}" in holders

    def occupant(each: Json, namespace: str) -> Occupant:
        return Occupant(each["kind"], namespace, each.get("metadata", each)["name"], each["apiVersion"])

    if not holders and not whole_cluster:
        return []
    jobsets = api.items(path(labels.JOBSET_API, "jobsets"))
    unfinished = [each for each in jobsets if not holds(each, "Completed") and not holds(each, "Failed")]
    claims = api.items(path("v1", "persistentvolumeclaims"))
    found = {occupant(each, each["metadata"]["namespace"]): each for each in [*unfinished, *claims] if doomed(each)}
    discovery = Discovery(api)
    for workload in _workloads(api):
        if not holds(workload, "Finished") and (doomed(workload) or queued_here(workload)):
            job = occupant(
                (workload["metadata"].get("ownerReferences") or [workload])[0], workload["metadata"]["namespace"]
            )
            if job not in found and (url := discovery.url(job.api_version, job.kind, job.namespace, job.name)):
                found[job] = api.find(url) or workload
    return sorted(job for job, live in found.items() if live["metadata"].get("labels", {}).get(labels.OWNER) != owner)


def _workloads(api: Api) -> list[Json]:
    group = api.find("/apis/kueue.x-k8s.io")
    return api.items(path(group["preferredVersion"]["groupVersion"], "workloads")) if group else []


def _problems(found: list[Occupant], what: str) -> Iterator[Problem]:
    if found and not _is_set(CONFIRM):
        names = first_few(found, _SHOWN)
        fix = f"let the jobs finish or cancel them, and move the volumes' data; or run again with {CONFIRM}=true"
        yield Problem(what, f"would delete or strand {names}", fix)


def removal_problems(api: Api, holders: Collection[str], owner: str) -> Iterator[Problem]:
    return _problems(occupants(api, holders, owner), "removing a team, namespace or queue")


def vacate(
    api: Api, holders: Collection[str], owner: str, *, whole_cluster: bool = False, what: str = "this update"
) -> None:
    """Refuses if there are occupants, unless the user has confirmed; then deletes the jobs, and waits for them."""
    found = occupants(api, holders, owner, whole_cluster=whole_cluster)
    refuse_if(_problems(found, what))
    discovery, deadline = Discovery(api), time.monotonic() + _DRAIN_SECONDS
    # Volumes go with their namespace. Jobs go first, while Kueue is there to let go of their queues.
    while jobs := [each for each in found if each.kind != "PersistentVolumeClaim"]:
        if time.monotonic() > deadline:
            raise Failed(f"{jobs[0]} is still there after {_DRAIN_SECONDS}s: check Kueue with `gkenap doctor`")
        for job in jobs:
            with suppress(ApiError):  # Gone already; any other failure shows as the job staying.
                url = discovery.url(job.api_version, job.kind, job.namespace, job.name) or ""
                api.call("DELETE", url, {"propagationPolicy": "Background"})
        time.sleep(1)
        found = occupants(api, holders, owner, whole_cluster=whole_cluster)


def vacate_for_destroy(connect: Callable[[], Api], holders: Collection[str], owner: str, whole_cluster: bool) -> None:
    unreachable = "PULUMI_K8S_DELETE_UNREACHABLE"
    try:
        api = connect()
        api.get("/version")
    except Failed as error:
        if _is_set(unreachable):
            return
        raise Failed(f"{error}\nIf the cluster is gone for good, run again with {unreachable}=true") from None
    vacate(api, holders, owner, whole_cluster=whole_cluster, what="destroy")
