"""Creates a job's ComputeDomain in the cluster, and sees that it goes when the job does.

The domain comes before its JobSet, which can own it only afterwards. So a client that is killed never leaves a job
without its domain. It may leave a domain without an owner, which holds no machine, and which the next one tidies up.
"""

from contextlib import suppress
from datetime import datetime, timedelta

from gkenap.cluster.api import Api, ApiError, path
from gkenap.cluster.jobsets import jobset_path
from gkenap.errors import Failed
from gkenap.jobs.network.compute_domain import COMPUTE_DOMAIN_API, compute_domain
from gkenap.kube import labels
from gkenap.kube.fields import Json, when
from gkenap.kube.kinds import JOBSET_API
from gkenap.kube.objects import KubeObject

# Until then, the JobSet of a domain may still be on its way.
_ABANDONED_AFTER = timedelta(hours=1)
_TRIES = 5


def create_domain(api: Api, domain: Json) -> KubeObject:
    """Creates the domain, whose name no other submission has."""
    wanted = KubeObject(domain)
    try:
        return KubeObject(api.call("POST", _url(wanted.namespace), domain))
    except ApiError as error:
        if error.status == 409:  # This call's own first attempt made it.
            return KubeObject(api.get(_url(wanted.namespace, wanted.name)))
        fix = "; is nvidia_dra_driver installed?" if error.status == 404 else ""
        raise Failed(f"the job was not submitted, since its ComputeDomain could not be made: {error}{fix}") from None


def withdraw_domain(api: Api, domain: KubeObject) -> None:
    """Deletes the domain of a JobSet that was refused, unless an earlier try at creating that got through."""
    with suppress(Failed):
        if not _claimant(api, domain):
            _delete(api, domain)


def settle_domains(api: Api, newest: KubeObject) -> None:
    """Gives each ownerless domain in the namespace of `newest` to its JobSet, or deletes it. No job depends on this."""
    domains = []
    with suppress(Failed):
        domains = [KubeObject(each) for each in api.items(_url(newest.namespace), labelSelector=labels.JOB)]
    for domain in domains:
        if domain["metadata"].get("ownerReferences") or domain.is_terminating:
            continue
        with suppress(Failed):
            if jobset := _claimant(api, domain):
                _hand_over(api, domain, jobset)
            elif _created(newest) - _created(domain) > _ABANDONED_AFTER:  # By the server's clock.
                _delete(api, domain)


def _claimant(api: Api, domain: KubeObject) -> KubeObject | None:
    """The JobSet whose Pods claim the domain."""
    jobset = api.find(jobset_path(domain.namespace, domain.label(labels.JOB))) or {}
    return KubeObject(jobset) if KubeObject(compute_domain(jobset) or {}).name == domain.name else None


def _delete(api: Api, domain: KubeObject) -> None:
    api.call("DELETE", _url(domain.namespace, domain.name), {"preconditions": {"uid": domain.uid}})


def _hand_over(api: Api, domain: Json, jobset: KubeObject) -> None:
    owner = {"apiVersion": JOBSET_API, "kind": "JobSet", "name": jobset.name, "uid": jobset.uid}
    url = _url(jobset.namespace, domain["metadata"]["name"])
    for _ in range(_TRIES):
        try:
            api.call("PUT", url, {**domain, "metadata": domain["metadata"] | {"ownerReferences": [owner]}})
            return
        except ApiError as error:
            if error.status != 409:  # The driver writes to a new domain too.
                raise
        domain = api.get(url)


def _created(domain: Json) -> datetime:
    return when(domain, "metadata", "creationTimestamp")


def _url(namespace: str, name: str = "") -> str:
    return path(COMPUTE_DOMAIN_API, "computedomains", namespace, name)
