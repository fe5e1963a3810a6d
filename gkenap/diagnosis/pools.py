"""The node pools that exist: which of them could take a Pod, and whether they can grow."""

import re

from gkenap.catalog.machines import HARDWARE_LABELS
from gkenap.diagnosis import sizing
from gkenap.diagnosis.class_pools import rules_with_fixed_pools
from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels, node_pools
from gkenap.kube.fields import Json, mapping, mappings_at, number, strings, text
from gkenap.kube.scheduling import Taint, all_pass, equal_to, repelling

SYSTEM_LABEL = re.compile(r"([\w.-]+\.)?(kubernetes\.io|k8s\.io|gke\.io|google\.com)/|gke-")
# Kubernetes' spelling of the effects in GKE's API.
_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute"}


def is_naps(evidence: Evidence, name: str) -> bool:
    """Whether NAP made the pool of that name."""
    return node_pools.is_naps(name, evidence.pool(name))


def named(s: Snapshot) -> list[str]:
    """The pools that the Pod's selector or any priority of its class names."""
    if pool := s.selector.get(labels.NODE_POOL):
        return [pool]
    return [name for rule in rules_with_fixed_pools(s.evidence, s.class_name) for name in strings(rule, "nodepools")]


def static(s: Snapshot) -> list[str]:
    """The pools that the Pod is confined to, if NAP made none of them: NAP then has no part in getting it a node."""
    names = confined(s)
    return [] if any(is_naps(s.evidence, name) for name in names) else names


def confined(s: Snapshot) -> list[str]:
    """The only pools that the Pod's selector or class allows. Empty if it is not confined to named pools."""
    rules = mappings_at(s.compute_class, "spec", "priorities")
    return named(s) if s.selector.get(labels.NODE_POOL) or all(strings(rule, "nodepools") for rule in rules) else []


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
        labels.PLACEMENT_GROUP: text(pool, "name"),
    } | mapping(config, "labels")
    return (
        all_pass(equal_to(s.selector), known, known)
        and not is_set_apart(s, pool)
        # GKE may add labels of its own, but no others.
        and all(key in known or SYSTEM_LABEL.match(key) for key in s.selector)
        and not untolerated(s, mappings_at(config, "taints"))
        and (not machine.device or s.sample.tolerates(Taint(machine.device, "present")))
        and s.machine_requests.fits_in(sizing.empty_node(machine))
    )


def is_set_apart(s: Snapshot, pool: Json) -> bool:
    """Whether a lease or a reservation keeps the Pod and the pool from each other, whatever their machines."""
    marks, keys = mapping(pool, "config", "labels"), (labels.LEASE, labels.RESERVED)
    if any(marks.get(key) != s.selector.get(key) for key in keys):
        return True
    return labels.RESERVATION in marks and not s.sample.may_run_on(marks, (labels.RESERVATION,))


def fits_a_node(s: Snapshot) -> bool:
    """Whether the Pod would fit an existing node if that were empty. It serves when pools' settings are unread."""
    return any(
        s.selects(node)
        and s.sample.may_run_on(node.labels, (labels.RESERVATION,))
        and not untolerated(s, mappings_at(node, "spec", "taints"))
        and s.machine_requests.fits_in(node.allocatable)
        for node in s.evidence.nodes
    )


def why_full(evidence: Evidence, name: str) -> str:
    """A sentence on why the pool cannot grow. Empty if it can, or if that is not known."""
    pool, count = evidence.pool(name), sum(node.pool == name for node in evidence.nodes)
    zones = max(len(strings(pool, "locations")), 1)
    most = number(pool, "autoscaling", "totalMaxNodeCount") or number(pool, "autoscaling", "maxNodeCount") * zones
    planned = evidence.profile.flavors.get(name) if evidence.profile and not pool else None
    if planned and planned.kind == "pool":
        most = planned.slots
    if not (pool or most) or "Node" not in evidence.searched or count < most:
        return ""
    return f"Pool {name} has {count} nodes, and " + (f"may have {most}" if most else "does not autoscale")
