"""The topology-aware flavors among the user's own queues. Kueue admits to one only on nodes that are already there."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from gkenap.catalog.machines import HARDWARE_LABELS
from gkenap.kube import labels
from gkenap.kube.fields import mapping, mappings_at, text
from gkenap.kube.objects import KubeObject
from gkenap.kube.queues import QueueTree
from gkenap.plan.context import Context, mode_of
from gkenap.plan.pools import Pool
from gkenap.sources.kube_yaml import Document

_KNOWN_LABELS = (*HARDWARE_LABELS, labels.NODE_POOL, labels.POOL, labels.COMPUTE_CLASS, labels.SPOT, labels.FLEX_START)


def check_own_topologies(context: Context, documents: Sequence[Document], pools: Collection[Pool]) -> None:
    """Refuses each topology-aware flavor that would wait for nodes which come only for admitted jobs."""
    tree = QueueTree(document.body for document in documents)
    origins = {body.name: each.origin for each in documents if (body := KubeObject(each.body)).kind == "ResourceFlavor"}
    standing = [_node_labels(pool) for pool in pools if pool.settings.nodes or pool.settings.min_nodes]
    if system := context.machines.get(context.config.cluster.system_pool.machine_type):
        standing.append(system.node_labels | {labels.NODE_POOL: labels.SYSTEM_POOL})
    for name in dict.fromkeys(_unchecked_flavors(tree)):
        wanted = mapping(tree.flavor_specs[name], "nodeLabels")
        if any(_may_have(nodes, wanted) for nodes in standing):
            continue
        rule = (
            f"the ResourceFlavor {name} has a topologyName, so Kueue admits a job only on nodes that exist, "
            "while NAP and autoscaled pools make nodes only for admitted jobs"
        )
        fix = "remove its topologyName, give its queue a ProvisioningRequest check, or add a pool with `nodes` for it"
        is_others_pool = wanted.get(labels.NODE_POOL) not in (None, *(pool.name for pool in pools))
        if mode_of(context.config) == "new" and not is_others_pool:
            context.refuse(origins[name], rule, fix)
        else:
            context.notes.append(f"Unless a fixed pool from outside the stack serves it, {rule}: {fix}.")


def own_levels(documents: Sequence[Document], pools: Collection[Pool]) -> dict[str, list[str]]:
    """The levels of each pool that every queue with quota for it can place by one Topology."""
    bodies = [KubeObject(document.body) for document in documents]
    tree = QueueTree(bodies)
    levels = {
        body.name: [text(level, "nodeLabel") for level in mappings_at(body, "spec", "levels")]
        for body in bodies
        if body.kind == "Topology"
    }
    found = {}
    for pool in pools:
        by_queue = [
            {
                quota.topology_name
                for quota in tree.quotas(queue).values()
                if quota.maximum.get(pool.machine.device or "cpu") and _may_have(_node_labels(pool), quota.node_labels)
            }
            for queue in tree.cluster_queues
        ]
        names = set[str]().union(*by_queue) - {""}
        is_standing = pool.settings.nodes or pool.settings.queued_provisioning
        if is_standing and len(names) == 1 and all(names <= each for each in by_queue if each):
            found[pool.name] = levels.get(names.pop(), [])
    return found


def _unchecked_flavors(tree: QueueTree) -> Iterator[str]:
    for queue in tree.cluster_queues.values():
        for name in queue.flavors:
            if text(tree.flavor_specs.get(name), "topologyName") and not queue.is_checked(name):
                yield name


def _node_labels(pool: Pool) -> dict[str, str]:
    capacity = {"spot": {labels.SPOT: "true"}, "flex-start": {labels.FLEX_START: "true"}}.get(pool.capacity, {})
    return pool.machine.node_labels | pool.nodes.labels | capacity | {labels.NODE_POOL: pool.name}


def _may_have(nodes: Mapping[str, str], wanted: Mapping[str, object]) -> bool:
    return all(nodes.get(key) == str(value) for key, value in wanted.items() if key in _KNOWN_LABELS)
