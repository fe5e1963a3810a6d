"""Frees a helper's job that asks for a topology which its flavor no longer has.

That is a job from before its pool was made autoscaled, or one that was sent with an old Profile. Kueue would never
admit it again, and its JobSet cannot be edited while it runs. So the request comes off its Workload when that waits.
"""

import re

from gkenap.kube import labels
from gkenap.kube.fields import Json, mapping, mappings_at
from gkenap.kube.jobsets import JobSet
from gkenap.kube.topology import PREFERRED, REQUIRED
from gkenap.kube.workloads import Workload

# With any other reason beside it, the queue may have a topology-aware flavor that is only full.
_ONLY_REASON = re.compile(
    r"couldn't assign flavors to pod set [^:,]+: Flavor \S+ does not support TopologyAwareScheduling"
)


def asks_in_vain(jobset: JobSet, workload: Workload) -> bool:
    """Whether the helper wrote the job, and Kueue turns it down only for its topology request."""
    said = workload.condition("QuotaReserved", "False").message
    return bool(jobset.annotation(labels.HARDWARE) and _ONLY_REASON.fullmatch(said))


def without_request(workload: Json) -> Json:
    """The patch that takes the request off a whole Workload; empty if it has none."""
    pod_sets, has_request = [], False
    for pods in mappings_at(workload, "spec", "podSets"):
        request, template = mapping(pods, "topologyRequest"), mapping(pods, "template")
        has_request |= bool(request.keys() & {"required", "preferred"})
        annotations = _less(mapping(template, "metadata", "annotations"), REQUIRED, PREFERRED)
        template = template | {"metadata": mapping(template, "metadata") | {"annotations": annotations}}
        pod_sets.append(pods | {"topologyRequest": _less(request, "required", "preferred"), "template": template})
    if not has_request:
        return {}
    return {"metadata": {"resourceVersion": workload["metadata"]["resourceVersion"]}, "spec": {"podSets": pod_sets}}


def _less(data: Json, *keys: str) -> Json:
    return {key: value for key, value in data.items() if key not in keys}
