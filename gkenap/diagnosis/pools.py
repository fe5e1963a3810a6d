"""The node pools that exist: which of them could take a Pod, and whether they can grow."""

import re

from gkenap.diagnosis import sizing
from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.fields import amounts, label
from gkenap.diagnosis.pods import tolerates
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.fields import Json, mapping, mappings_at, number, strings, text

SYSTEM_LABEL = re.compile(r"([\w.-]+\.)?(kubernetes\.io|k8s\.io|gke\.io|google\.com)/|gke-")
# As GKE's API and as Kubernetes spell them.
_REPELLING = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute"}

Taint = tuple[str, str, str]


def confined(s: Snapshot) -> list[str]:
    """The only pools that its selector or its class allows."""
    if pool := s.selector.get(labels.NODE_POOL):
        return [pool]
    named = [strings(rule, "nodepools") for rule in mappings_at(s.compute_class, "spec", "priorities")]
    return [name for names in named for name in names] if all(named) else []


def repelling(s: Snapshot, taints: list[Json]) -> list[Taint]:
    found = [
        (text(one, "key"), text(one, "value"), effect)
        for one in taints
        if (effect := _REPELLING.get(text(one, "effect"), text(one, "effect"))) in _REPELLING.values()
    ]
    # GKE adds the toleration for the class that a Pod selects.
    return [one for one in found if one[:2] != (labels.COMPUTE_CLASS, s.class_name) and not tolerates(s.sample, *one)]


def suitable(s: Snapshot) -> list[str]:
    """Those whose machine is large enough, and whose labels and taints do not rule the Pod out."""
    return [text(pool, "name") for pool in mappings_at(s.evidence.cluster, "nodePools") if _suits(s, pool)]


def _suits(s: Snapshot, pool: Json) -> bool:
    if not (machines := sizing.pool_machine(s.evidence, pool)):
        return False
    machine, config = machines[0], mapping(pool, "config")
    known = {
        labels.NODE_POOL: text(pool, "name"),
        labels.INSTANCE_TYPE: machine.instance_type,
        labels.MACHINE_FAMILY: machine.family,
        labels.ARCH: machine.arch,
        labels.ACCELERATOR: machine.accelerator,
        labels.TPU_ACCELERATOR: machine.accelerator,
        labels.SPOT: text(config, "spot").lower(),
        labels.COMPUTE_CLASS: "",
    } | mapping(config, "labels")
    return (
        all(known[key] == value if key in known else SYSTEM_LABEL.match(key) for key, value in s.selector.items())
        and not repelling(s, mappings_at(config, "taints"))
        and (not machine.device or tolerates(s.sample, machine.device, "present"))
        and not sizing.shortfalls(s.requests, sizing.allocatable(machine))
    )


def fits_a_node(s: Snapshot) -> bool:
    """Were it empty. This tells of pools whose settings were not read."""
    return any(
        all(label(node, key) == value for key, value in s.selector.items())
        and not repelling(s, mappings_at(node, "spec", "taints"))
        and not sizing.shortfalls(s.requests, amounts(node, "status", "allocatable"))
        for node in s.evidence.all("Node")
    )


def why_full(evidence: Evidence, name: str) -> str:
    """Empty if it has room to grow, or if that is not known."""
    pool, count = evidence.pool(name), sum(label(node, labels.NODE_POOL) == name for node in evidence.all("Node"))
    zones = max(len(strings(pool, "locations")), 1)
    most = number(pool, "autoscaling", "totalMaxNodeCount") or number(pool, "autoscaling", "maxNodeCount") * zones
    if not pool or "Node" not in evidence.searched or count < most:
        return ""
    return f"Pool {name} has {count} nodes, and " + (f"may have {most}" if most else "does not autoscale")
