"""Pods that the scheduler turns down, on the nodes that exist or on those that the autoscaler could add."""

from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.obstacles import (
    IF_IT_LASTS,
    explain_obstacle,
    is_overdue,
    objections,
    on_nodes,
    scheduler_says,
)
from gkenap.diagnosis.snapshot import Snapshot


@cause("Scheduler", "fault", "job owner")
def pod_invalid(s: Snapshot) -> Explanation | None:
    """The scheduler refuses the Pod before it looks at any node, as for affinity that contradicts itself."""
    return explain_obstacle(s, "pod-invalid", "No node can ever take it", "no node can ever take it")


@cause("Scheduler", "fault", "platform admin")
def devices_unusable(s: Snapshot) -> Explanation | None:
    """The devices of a ResourceClaim, such as RDMA NICs, have no class, or no new node would have them."""
    return explain_obstacle(s, "devices-unusable", "It cannot have its devices", "cannot have its devices")


@cause("Scheduler", "wait", "nobody")
def devices_pending(s: Snapshot) -> Explanation | None:
    """A ResourceClaim is still being made or allocated."""
    return explain_obstacle(s, "devices-pending", "It waits for devices", "waiting for devices", IF_IT_LASTS)


@cause("Scheduler", "fault", "job owner")
def placement_rules(s: Snapshot) -> Explanation | None:
    """The Pod's own ports, affinity, spread or special resources rule out even a new node."""
    return explain_obstacle(s, "placement-rules", "Even a new node could not take it", "not even a new node fits")


@cause("Scheduler", "wait", "job owner")
def kept_together(s: Snapshot) -> Explanation | None:
    """The job stays in one zone or NVLink domain, and the one that its first Pods chose has no node for the rest."""
    return explain_obstacle(s, "kept-together", "It waits for nodes", "waiting for nodes beside its Pods", IF_IT_LASTS)


@cause("Scheduler", "wait", "nobody")
def needs_new_node(s: Snapshot) -> Explanation | None:
    """No existing node can take the Pod, and the autoscaler has yet to answer. Most jobs start this way."""
    if not s.waiting or s.scale_ups.scaling_up or s.scale_ups.declined or not on_nodes(s, said := scheduler_says(s)):
        return None
    fix = "Wait. NAP takes some minutes to make a node pool, and says nothing until it has."
    if is_overdue(s, s.waiting):
        fix = (
            "The autoscaler should have answered by now, unless it holds a request open for TPUs or flex-start. "
            "Check it with `gkenap doctor`. Any source listed as skipped may hold its answer."
        )
    evidence = [*objections(s), f"The scheduler: {said}", _unread_class(s)]
    return Explanation("It needs a new node, since none that exists can take it.", evidence, fix, "waiting for nodes")


def _unread_class(s: Snapshot) -> str:
    unread = s.class_name and not s.compute_class and not s.evidence.covers("ComputeClass")
    return f"ComputeClass {s.class_name} is not in the evidence, and may be missing or at fault" if unread else ""


# This module's rules, each outranking those after it.
RANKING = (pod_invalid, devices_unusable)
FALLBACKS = (placement_rules, kept_together, devices_pending)
ROUTINE = (needs_new_node,)
