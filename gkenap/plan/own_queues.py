"""The user's own Kueue objects (`kueue.config_path`): which queues jobs can use, and how they compare with NAP."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gkenap.catalog.footprint import requestable
from gkenap.errors import suggest
from gkenap.kube import labels
from gkenap.kube.fields import text
from gkenap.kube.objects import KubeObject
from gkenap.kube.queues import QueueTree, QuotaHolder
from gkenap.kube.resources import GPU, TPU, describe_amount, parse_amount
from gkenap.plan.context import Context
from gkenap.plan.teams import existing_namespaces
from gkenap.profile import Queue, Team
from gkenap.sources.kube_yaml import Document


def own_queues(
    context: Context, documents: Sequence[Document], teams: Mapping[str, Team], limits: Mapping[str, int]
) -> dict[str, Team]:
    """The teams with their queues. Each namespace with a LocalQueue is one: the stack's, or else named after it."""
    tree = QueueTree(document.body for document in documents)
    queues: dict[str, list[Queue]] = defaultdict(list)
    for document in documents:
        body = KubeObject(document.body)
        if fault := _malformed(body):
            context.refuse("kueue.config_path", f"has a queue with a missing or malformed field: {fault}", "correct it")
        elif body.kind == "LocalQueue" and (queue := _queue(context, body, document.origin, tree)):
            queues[body.namespace or "default"].append(queue)
    context.notes += _comparison(tree, limits)
    found = {
        name: replace(team, queues=queues.pop(team.namespace, []))
        for name, team in teams.items()
        if context.config.teams
    }
    return found | {namespace: Team(namespace, namespace, own) for namespace, own in sorted(queues.items())}


def _malformed(body: KubeObject) -> str:
    """The first field that quotas cannot be read without. The views would take it to be absent."""
    try:
        spec = body.get("spec") or {}
        if body.kind == "LocalQueue":
            spec["clusterQueue"].strip()
        for group in (spec.get("resourceGroups") or []) if body.kind in ("ClusterQueue", "Cohort") else ():
            for entry in (entry for flavor in group["flavors"] if flavor["name"] for entry in flavor["resources"]):
                limits = [entry[name] for name in ("borrowingLimit", "lendingLimit") if entry.get(name) is not None]
                for quantity in (entry["nominalQuota"], *limits):
                    parse_amount(entry["name"], quantity)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        return f"{error} in {body.kind} {body.name}"
    return ""


def _queue(context: Context, local: KubeObject, origin: str, tree: QueueTree) -> Queue | None:
    target, namespace = text(local, "spec", "clusterQueue"), local.namespace or "default"
    if target not in tree.cluster_queues:
        rule = f"the LocalQueue leads to {target}, which kueue.config_path does not define"
        context.refuse(origin, rule, suggest(target, tree.cluster_queues))
        return None
    if local.name == labels.DEFAULT_QUEUE and namespace in existing_namespaces(context.config):
        rule = f"a LocalQueue named {local.name} would take in the Deployments and Jobs of the existing {namespace}"
        context.refuse(origin, rule, f"name it {labels.EXISTING_NAMESPACE_QUEUE}")
    return Queue(local.name, target, tree.quotas(target), tree.cluster_queues[target].avoids_borrowing)


def _comparison(tree: QueueTree, limits: Mapping[str, int]) -> Iterator[str]:
    """A note for each resource, on whether the queues promise more of it than NAP may create."""
    if not limits:
        return
    holders: list[QuotaHolder] = [*tree.cluster_queues.values(), *tree.cohorts.values()]
    promised: Counter[tuple[str, str]] = Counter()
    for entry in (entry for holder in holders for entry in holder.entries.values()):
        accelerator = tree.accelerator_of(entry.flavor) if entry.resource in (GPU, TPU) else ""
        promised[entry.resource, accelerator] += entry.nominal
    possible = requestable(limits)
    for (resource, accelerator), amount in sorted(promised.items()):
        if resource in possible and amount:
            most, name = limits.get(accelerator, 0) if accelerator else possible[resource], accelerator or resource
            verdict = "more than" if amount > most else "within"
            consequence = ": Kueue can admit jobs that get no nodes" if amount > most else ""
            yield (
                f"Your queues promise {describe_amount(name, amount)}, {verdict} "
                f"the NAP limit of {describe_amount(name, most)}{consequence}."
            )
