"""The topology-aware flavors among the user's own queues. Kueue admits to one only on nodes that are already there."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from gkenap.flavors.queues import POOL_LABELS
from gkenap.kube import labels
from gkenap.kube.fields import mapping, mappings_at, text
from gkenap.kube.objects import KubeObject
from gkenap.kube.queues import QueueTree, StandingNodes
from gkenap.plan.context import Context, mode_of
from gkenap.plan.pools import Pool
from gkenap.profile import Queue, Team
from gkenap.sources.kube_yaml import Document


def check_own_topologies(context: Context, documents: Sequence[Document], pools: Collection[Pool]) -> None:
    """Refuses each topology-aware flavor that would wait for nodes which come only for admitted jobs."""
    tree = QueueTree(document.body for document in documents)
    origins = {body.name: each.origin for each in documents if (body := KubeObject(each.body)).kind == "ResourceFlavor"}
    for name in dict.fromkeys(name for queue in tree.cluster_queues for name in _unchecked_flavors(tree, queue)):
        wanted = mapping(tree.flavor_specs[name], "nodeLabels")
        if _standing_nodes(context, pools, wanted):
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


def with_only_nodes(
    context: Context, documents: Sequence[Document], pools: Collection[Pool], teams: Mapping[str, Team]
) -> dict[str, Team]:
    """The teams, whose quotas of such flavors say which nodes there are. Others' clusters may have any."""
    if mode_of(context.config) != "new":
        return dict(teams)
    tree = QueueTree(document.body for document in documents)

    def bounded(queue: Queue) -> Queue:
        quotas = dict(queue.quotas)
        for name in quotas.keys() & _unchecked_flavors(tree, queue.cluster_queue):
            quotas[name] = replace(quotas[name], only_nodes=_standing_nodes(context, pools, quotas[name].node_labels))
        return replace(queue, quotas=quotas)

    return {name: replace(team, queues=list(map(bounded, team.queues))) for name, team in teams.items()}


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


def _unchecked_flavors(tree: QueueTree, cluster_queue: str) -> Iterator[str]:
    queue = tree.cluster_queues[cluster_queue]
    for name in queue.flavors:
        if text(tree.flavor_specs.get(name), "topologyName") and not queue.is_checked(name):
            yield name


def _standing_nodes(context: Context, pools: Collection[Pool], wanted: Mapping[str, object]) -> list[StandingNodes]:
    """Those of the stack that may have the wanted labels."""
    kept_up = (pool for pool in pools if pool.settings.nodes or pool.settings.min_nodes)
    standing = [StandingNodes(_node_labels(pool), pool.nodes.taints) for pool in kept_up]
    if system := context.machines.get(context.config.cluster.system_pool.machine_type):
        standing.append(StandingNodes(system.node_labels | {labels.NODE_POOL: labels.SYSTEM_POOL}, {}))
    return [nodes for nodes in standing if _may_have(nodes.labels, wanted)]


def _node_labels(pool: Pool) -> dict[str, str]:
    capacity = {"spot": {labels.SPOT: "true"}, "flex-start": {labels.FLEX_START: "true"}}.get(pool.capacity, {})
    return pool.machine.node_labels | pool.nodes.labels | capacity | {labels.NODE_POOL: pool.name}


def _may_have(nodes: Mapping[str, str], wanted: Mapping[str, object]) -> bool:
    return all(nodes.get(key) == str(value) for key, value in wanted.items() if key in POOL_LABELS)
