"""Reads what `doctor` judges. It changes nothing: its one write is a dry run."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from gkenap.cluster.api import ApiError, path
from gkenap.cluster.jobsets import jobset_path
from gkenap.cluster.session import Session
from gkenap.diagnosis.evidence import Evidence, Probes
from gkenap.diagnosis.reader import Reader, Task
from gkenap.diagnosis.rules.checkup import TOOLS
from gkenap.diagnosis.rules.drift import access_objects
from gkenap.errors import Failed, Refused
from gkenap.kube import labels
from gkenap.kube.kinds import COMPUTE_CLASS_API, RBAC_GROUP
from gkenap.kube.names import plural_of
from gkenap.kube.webhooks import probe_jobset, probe_pod_spec

_LOGIN_RETRY_SECONDS = 3
_ACCESS_APIS = {"ServiceAccount": "v1", "RoleBinding": f"{RBAC_GROUP}/v1", "ClusterRoleBinding": f"{RBAC_GROUP}/v1"}


def collect_cluster(session: Session) -> Evidence:
    """The evidence for a checkup. If the login fails, it holds only that error and the missing tools."""
    missing_tools = [tool for tool in TOOLS if not shutil.which(tool)]
    try:
        session = session.retrying_for(_LOGIN_RETRY_SECONDS)
        session.api.get("/api")
        reader = Reader(session)
    except (Failed, Refused) as error:
        if isinstance(error, Refused) and error.problems[0].where != "kubeconfig":
            raise
        return Evidence(datetime.now(UTC), probes=Probes(missing_tools, login=" ".join(str(error).split())))
    reader.probes = Probes(missing_tools, login="")
    namespaces = [team.namespace for team in session.teams()] if reader.profile else []
    tasks: list[Task] = [
        reader.controllers,
        reader.autoscaler_status,
        partial(_try_webhooks, reader, next(iter(namespaces), "default")),
        partial(_cluster_queues, reader),
        partial(reader.items, "Cohort", reader.kueue),
        partial(reader.items, "ResourceFlavor", reader.kueue),
        partial(reader.items, "ComputeClass", COMPUTE_CLASS_API),
        partial(reader.items, "Node", "v1"),
        partial(_live_pods, reader),
        *(partial(reader.items, "LocalQueue", reader.kueue, namespace) for namespace in namespaces),
        *(partial(_named, reader, kind, names) for kind, names in _access_names(reader).items()),
        *reader.from_google(),
    ]
    reader.together(tasks)
    return reader.evidence()


def _cluster_queues(reader: Reader) -> None:
    if any(queue.is_terminating for queue in reader.items("ClusterQueue", reader.kueue)):
        reader.items("Workload", reader.kueue)


def _access_names(reader: Reader) -> dict[str, set[str]]:
    if not reader.profile:
        return {}
    needed = access_objects(reader.profile)
    return {kind: {name for each, name, _ in needed if each == kind} for kind in _ACCESS_APIS}


def _named(reader: Reader, kind: str, names: set[str]) -> None:
    """Reads the objects of these names in all namespaces, so that the calls do not grow with the teams."""
    url = path(_ACCESS_APIS[kind], plural_of(kind))
    found = reader.attempt(
        f"{kind} objects",
        lambda: [body for name in names for body in reader.api.items(url, fieldSelector=f"metadata.name={name}")],
    )
    if found is not None:
        reader.keep(*found)
        reader.searched(kind)


def _live_pods(reader: Reader) -> None:
    live = "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName!="
    pods = reader.attempt("Pods in other namespaces", lambda: reader.api.items(path("v1", "pods"), fieldSelector=live))
    if pods is not None:
        reader.keep(*pods)
        reader.searched("Pod")


def _try_webhooks(reader: Reader, namespace: str) -> None:
    """Creates a JobSet in a dry run, since a ready Deployment does not prove that its webhook answers."""
    pod_spec = probe_pod_spec(resources={"requests": {"cpu": "1"}})
    probe = probe_jobset("gkenap-doctor-probe", "", pod_spec, {labels.QUEUE: labels.DEFAULT_QUEUE})
    try:
        reader.api.call("POST", jobset_path(namespace), probe, {"dryRun": "All"})
        reader.probes = replace(reader.probes, webhooks="")
    except Failed as error:
        if "failed calling webhook" in str(error):
            reader.probes = replace(reader.probes, webhooks=str(error))
        elif "(refused by gkenap-team-" in str(error):
            # The members' policy is asked only once the mutating webhooks have answered.
            reader.probes = replace(reader.probes, webhooks="")
        else:
            absent = isinstance(error, ApiError) and error.status == 404
            reader.skip("the webhooks", f"no JobSet can be tried in {namespace}" if absent else str(error))
