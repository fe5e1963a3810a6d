"""Reads jobs' objects from the cluster."""

from collections.abc import Sequence
from typing import Any

from gkenap.cluster.api import Api, ApiError, path
from gkenap.cluster.session import Session
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.jobsets import JobSet
from gkenap.kube.kinds import JOBSET_API, KUEUE_API, KUEUE_GROUP
from gkenap.kube.pods import Pod

_MOST_NAMESPACES_ONE_BY_ONE = 4


def jobset_path(namespace: str, name: str = "") -> str:
    """The URL of a JobSet, or of all those in a namespace."""
    return path(JOBSET_API, "jobsets", namespace, name)


def kueue_api(session: Session) -> str:
    """Kueue's API version in this cluster. With the user's own queues, Kueue may be older than v1beta2."""
    if session.profile.queueing == "generated":
        return KUEUE_API
    return session.preferred_version(KUEUE_GROUP) or KUEUE_API


def queues_and_jobs(api: Api, namespace: str) -> list[Json]:
    """The ClusterQueues of a cluster whose queues the stack generates, and a namespace's Workloads and JobSets."""
    # JobSets come last, so that a Workload with none among them is one whose job has gone.
    urls = path(KUEUE_API, "clusterqueues"), path(KUEUE_API, "workloads", namespace), jobset_path(namespace)
    return [body for url in urls for body in api.items(url)]


def pods_of(api: Api, jobset: JobSet) -> list[Pod]:
    """The JobSet's Pods, of every attempt."""
    named = api.items(path("v1", "pods", jobset.namespace), labelSelector=f"{labels.JOBSET}={jobset.name}")
    return [pod for pod in map(Pod, named) if jobset.owns(pod)]


def list_in(
    api: Api, namespaces: Sequence[str], api_version: str, plural: str, *, whole: bool = True, **query: Any
) -> list[Json]:
    """The objects of a kind in these namespaces, in one call where they are many and the user may.

    Unless `whole`, they have only their metadata. The query is as for `Api.items`.
    """
    read = api.items if whole else api.metadata
    if len(namespaces) > _MOST_NAMESPACES_ONE_BY_ONE:
        try:
            wanted = set(namespaces)
            return [
                body for body in read(path(api_version, plural), **query) if body["metadata"]["namespace"] in wanted
            ]
        except ApiError as error:
            # A member of many teams may read each of them, but not the cluster.
            if error.status != 403:
                raise
    return [body for namespace in namespaces for body in read(path(api_version, plural, namespace), **query)]
