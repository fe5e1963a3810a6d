"""The node pools that exist: which of them could take a Pod, and whether they can grow."""

import re

from gkenap.catalog.machines import HARDWARE_LABELS
from gkenap.diagnosis import sizing
from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.fields import Json, mapping, mappings_at, number, strings, text
from gkenap.kube.scheduling import Taint, all_pass, equal_to, repelling

SYSTEM_LABEL = re.compile(r"([\w.-]+\.)?(kubernetes\.io|k8s\.io|gke\.io|google\.com)/|gke-")
# Kubernetes' spelling of the effects in GKE's API.
_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute"}


def confined(s: Snapshot) -> list[str]:
    """The only pools that the Pod's selector or class allows. Empty if it is not confined to named pools."""
    if pool := s.selector.get(labels.NODE_POOL):
        return [pool]
    named = [strings(rule, "nodepools") for rule in mappings_at(s.compute_class, "spec", "priorities")]
    return [name for names in named for name in names] if all(named) else []


def read_taints(taints: list[Json]) -> list[Taint]:
    """The taints of a node, a class or a node pool, all in Kubernetes' spelling."""
    return [taint._replace(effect=_EFFECTS.get(taint.effect, taint.effect)) for taint in map(Taint.read, taints)]


def untolerated(s: Snapshot, taints: list[Json]) -> list[Taint]:
    """Those of the taints that keep the Pod away. GKE itself adds the toleration for the class that a Pod selects."""
    found = repelling(read_taints(taints), s.sample.tolerations)
    return [taint for taint in found if (taint.key, taint.value) != (labels.COMPUTE_CLASS, s.class_name)]


def suitable(s: Snapshot) -> list[str]:
    """The pools whose machine is large enough, and whose labels and taints do not rule the Pod out."""
    return [text(pool, "name") for pool in mappings_at(s.evidence.cluster, "nodePools") if _suits(s, pool)]


def _suits(s: Snapshot, pool: Json) -> bool:
    if not (machines := sizing.pool_machine(s.evidence, pool)):
        return False
    machine, config = machines[0], mapping(pool, "config")
    known = {
        **dict.fromkeys(HARDWARE_LABELS, ""),
        **machine.node_labels,
        labels.NODE_POOL: text(pool, "name"),
        labels.SPOT: text(config, "spot").lower(),
        labels.COMPUTE_CLASS: "",
    } | mapping(config, "labels")
    return (
        all_pass(equal_to(s.selector), known, known)
        # GKE may add labels of its own, but no others.
        and all(key in known or SYSTEM_LABEL.match(key) for key in s.selector)
        and not untolerated(s, mappings_at(config, "taints"))
        and (not machine.device or s.sample.tolerates(Taint(machine.device, "present")))
        and s.machine_requests.fits_in(sizing.empty_node(machine))
    )


def fits_a_node(s: Snapshot) -> bool:
    """Whether the Pod would fit an existing node if that were empty. It serves when pools' settings are unread."""
    return any(
        s.selects(node)
        and not untolerated(s, mappings_at(node, "spec", "taints"))
        and s.machine_requests.fits_in(node.allocatable)
        for node in s.evidence.nodes
    )


def why_full(evidence: Evidence, name: str) -> str:
    """A sentence on why the pool cannot grow. Empty if it can, or if that is not known."""
    pool, count = evidence.pool(name), sum(node.pool == name for node in evidence.nodes)
    zones = max(len(strings(pool, "locations")), 1)
    most = number(pool, "autoscaling", "totalMaxNodeCount") or number(pool, "autoscaling", "maxNodeCount") * zones
    if not pool or "Node" not in evidence.searched or count < most:
        return ""
    return f"Pool {name} has {count} nodes, and " + (f"may have {most}" if most else "does not autoscale")
