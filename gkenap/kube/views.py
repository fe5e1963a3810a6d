"""Which view goes with which kind, for code that is handed objects of many kinds."""

from gkenap.kube.events import Event
from gkenap.kube.fields import Json, text
from gkenap.kube.jobsets import JobSet
from gkenap.kube.nodes import Node
from gkenap.kube.objects import KubeObject
from gkenap.kube.pods import Pod
from gkenap.kube.queues import QuotaHolder
from gkenap.kube.workloads import Workload

_VIEWS: dict[str, type[KubeObject]] = {
    "ClusterQueue": QuotaHolder,
    "Cohort": QuotaHolder,
    "Event": Event,
    "JobSet": JobSet,
    "Node": Node,
    "Pod": Pod,
    "Workload": Workload,
}


def view_of(body: Json) -> KubeObject:
    """The object in the view of its kind. One that is in that view already is returned as it is, not copied."""
    view = _VIEWS.get(text(body, "kind"), KubeObject)
    return body if isinstance(body, view) else view(body)
