"""The objects with which a webhook is tried in a dry run, and the ways in which a call to one fails."""

import re
from typing import Literal

from gkenap.kube.fields import Json
from gkenap.kube.kinds import JOBSET_API
from gkenap.kube.objects import new_object

WebhookFailure = Literal["no endpoints", "no agent", "refused", "timeout", "certificate", "other"]

_SIGNS: dict[WebhookFailure, str] = {
    "no endpoints": "no endpoints available|service .* not found",
    "no agent": "No agent available",
    "refused": "connection refused",
    "timeout": "deadline exceeded|i/o timeout|Client.Timeout",
    "certificate": "x509",
}


def webhook_failure(message: str) -> WebhookFailure:
    """How a call to a webhook failed, by the API server's message."""
    return next((failure for failure, sign in _SIGNS.items() if re.search(sign, message)), "other")


def probe_pod_spec(**container: object) -> Json:
    """The least spec that a Pod can have, with any further fields for its container."""
    return {"restartPolicy": "Never", "containers": [{"name": "probe", "image": "probe", **container}]}


def probe_jobset(name: str, namespace: str, pod_spec: Json, labels: dict[str, str] | None = None) -> Json:
    """The least JobSet of that Pod. It passes through both JobSet's webhook and Kueue's."""
    jobs = [{"name": "probe", "template": {"spec": {"template": {"spec": pod_spec}}}}]
    return new_object(JOBSET_API, "JobSet", name, namespace, labels=labels, spec={"replicatedJobs": jobs})
