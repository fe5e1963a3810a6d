"""Jobs whose nodes Kueue chooses, and for which it has found none yet."""

import re

from gkenap.diagnosis import shortage
from gkenap.diagnosis.admission_checks import is_being_checked
from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.diagnosis.wording import counted, some
from gkenap.kube import labels
from gkenap.kube.fields import mappings_at, text
from gkenap.kube.topology import GATE

_NO_TOPOLOGY = re.compile(r"no topology domains at level|topology \S+ doesn't allow to fit any")
_SOME_TOPOLOGY = re.compile(r"topology \S+ (allows to fit only (\d+) out of (\d+) (pod|slice)|.*excluded:.* resource )")
_ONLY_EXISTING = "Its flavor is topology-aware, so Kueue counts only nodes that exist, and NAP never sees the job"


@cause("Kueue", "wait", "job owner")
def topology_full(s: Snapshot) -> Explanation | None:
    """The flavor is topology-aware, and too few of its nodes are free close together."""
    if not (said := _SOME_TOPOLOGY.search(s.kueue_says)):
        return None
    unit = "slice" if said[4] == "slice" else "node"
    size = f"{counted(int(said[3]), unit)} needed, {said[2]} free together" if said[2] else "no node has room"
    fix = (
        "Wait for other jobs to end, or lower --num-nodes. If none runs, a node is down or taken by other Pods, "
        "or `node_pools.NAME.nodes` is too low."
    )
    summary = f"It waits for nodes that are close together: {size}."
    return Explanation(summary, [_ONLY_EXISTING, s.kueue_says, _lost_node(s)], fix, size)


@cause("Kueue", "wait", "platform admin")
def pool_down(s: Snapshot) -> Explanation | None:
    """The job's fixed pool has no node that is ready and open to it."""
    profile = s.evidence.profile
    name = next((pods.template.selector.get(labels.NODE_POOL, "") for pods in shortage.pod_sets(s)), "")
    pool = profile.flavors.get(name) if profile else None
    if not (pool and pool.topology_levels and _NO_TOPOLOGY.search(s.kueue_says)) or shortage.busy(s):
        return None
    fix = (
        "It starts by itself when the nodes are back. If they stay away, see whether they are Ready, cordoned or "
        f"tainted, and have the labels {', '.join(pool.topology_levels)}: "
        f"`kubectl describe nodes -l {labels.NODE_POOL}={name}`."
    )
    summary = f"It waits for the pool {name}, in which Kueue finds no node for it."
    return Explanation(summary, [s.kueue_says, _lost_node(s)], fix, f"waiting for the nodes of {name}")


def _lost_node(s: Snapshot) -> str:
    return (
        f"It was queued again, having lost a node: {s.eviction.message}" if s.eviction.reason == "NodeFailures" else ""
    )


@cause("Kueue", "wait", "nobody")
def being_placed(s: Snapshot) -> Explanation | None:
    """The job has its quota, and Kueue is choosing its nodes or handing them to its Pods."""
    assigned = mappings_at(s.workload, "status", "admission", "podSetAssignments")
    is_delayed = any(each.get("delayedTopologyRequest") == "Pending" for each in assigned) and not is_being_checked(s)
    is_gated = any(pod.scheduling_gates == [GATE] and pod.is_live and not pod.is_terminating for pod in s.pods)
    if not (is_delayed or is_gated) or s.eviction or s.state not in ("Queued", "Pending"):
        return None
    lost = [text(node, "name") for node in mappings_at(s.workload, "status", "unhealthyNodes")]
    if lost:
        summary = f"Kueue is looking for a node to take the place of {some(lost, 3)}."
    elif is_delayed:
        summary = "Its queued nodes have been granted, and Kueue places it when all are ready."
    else:
        summary = "Kueue has chosen its nodes, and is handing them to its Pods."
    fix = "Wait. A new Pod is also held while an old one of the job is still on its node."
    return Explanation(summary, [], fix, "being placed by Kueue")


@cause("Kueue", "fault", "platform admin")
def topology_empty(s: Snapshot) -> Explanation | None:
    """The flavor is topology-aware and has no node for the job, so NAP is never asked for one."""
    if not _NO_TOPOLOGY.search(s.kueue_says) or shortage.busy(s):
        return None
    fix = (
        "In `kueue.config_path`, remove the flavor's `topologyName`, or give its queue a ProvisioningRequest check. "
        "Or keep its nodes up with `node_pools.NAME.nodes`, with a label for each of the Topology's levels."
    )
    summary = "Kueue finds no node to place it on, and none will come."
    return Explanation(summary, [_ONLY_EXISTING, s.kueue_says], fix, "its topology has no nodes")


# This module's rules, each outranking those after it.
RANKING = (topology_full, pool_down, topology_empty, being_placed)
