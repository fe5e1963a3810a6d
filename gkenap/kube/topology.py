"""Kueue's topology-aware scheduling: the levels by which it places Pods, and how a Pod asks for one."""

from gkenap.kube import labels
from gkenap.kube.fields import mapping
from gkenap.kube.pods import Pod

BY_HOST = (labels.HOSTNAME,)
"""The level that every node has."""
BY_BLOCK = (*(f"cloud.google.com/gce-topology-{part}" for part in ("block", "subblock", "host")), labels.HOSTNAME)
"""The levels of machines whose place in the data centre Google tells. Kueue does not see a node that lacks one."""
TOPOLOGIES = {"gkenap-hosts": BY_HOST, "gkenap-blocks": BY_BLOCK}
"""The generated Topologies. Levels cannot be edited, so other levels would need another name."""

REQUIRED, PREFERRED = (f"kueue.x-k8s.io/podset-{how}-topology" for how in ("required", "preferred"))
_ASKING = {
    REQUIRED,
    PREFERRED,
    *(f"kueue.x-k8s.io/podset-{how}-topology" for how in ("unconstrained", "slice-required")),
}

GATE = "kueue.x-k8s.io/topology"
"""Holds a new Pod until Kueue has given it its node."""
NODE_GONE = "TerminatedByKueue"
"""The condition of a Pod that Kueue has failed, since the node that it was given can no longer take it."""


def topology_request(pod: Pod) -> dict[str, str]:
    """The annotations by which a Pod asks Kueue to place it."""
    return {key: str(value) for key, value in mapping(pod, "metadata", "annotations").items() if key in _ASKING}
