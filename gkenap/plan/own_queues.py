"""The user's own Kueue objects (`kueue.config_path`): which queues jobs can use, and how they compare with NAP."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gkenap import labels
from gkenap.catalog.machines import GPU, TPU
from gkenap.errors import suggest
from gkenap.plan.context import Context
from gkenap.plan.limits import requestable
from gkenap.plan.teams import existing_namespaces
from gkenap.profile import Queue, Quota, Team
from gkenap.quantities import describe_amount, parse_amount
from gkenap.sources.kube_yaml import Document

Json = Mapping[str, Any]


def own_queues(
    context: Context, documents: Sequence[Document], teams: Mapping[str, Team], limits: Mapping[str, int]
) -> dict[str, Team]:
    """Each namespace with a LocalQueue is a team: one of the stack's, or else named after the namespace."""
    specs: dict[str, dict[str, Json]] = defaultdict(dict)
    for document in documents:
        specs[document.body["kind"]][document.body["metadata"]["name"]] = document.body.get("spec") or {}
    queues: dict[str, list[Queue]] = defaultdict(list)
    try:
        for document in (each for each in documents if each.body["kind"] == "LocalQueue"):
            metadata, target = document.body["metadata"], document.body["spec"]["clusterQueue"]
            if target not in specs["ClusterQueue"]:
                rule = f"the LocalQueue leads to {target}, which kueue.config_path does not define"
                context.refuse(document.origin, rule, suggest(target, specs["ClusterQueue"]))
                continue
            name, namespace = metadata["name"], metadata.get("namespace") or "default"
            if name == labels.DEFAULT_QUEUE and namespace in existing_namespaces(context.config):
                rule = f"a LocalQueue named {name} would take in the Deployments and Jobs of the existing {namespace}"
                context.refuse(document.origin, rule, f"name it {labels.EXISTING_NAMESPACE_QUEUE}")
            queues[namespace].append(Queue(name, target, queue_quotas(target, specs)))
        context.notes += _comparison(specs, limits)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        context.refuse("kueue.config_path", f"has a queue with a missing or malformed field: {error}", "correct it")
    found = {
        name: replace(team, queues=queues.pop(team.namespace, []))
        for name, team in teams.items()
        if context.config.teams
    }
    return found | {namespace: Team(namespace, namespace, each) for namespace, each in sorted(queues.items())}


def _entries(spec: Json) -> Iterator[tuple[str, str, Json]]:
    for group in spec.get("resourceGroups") or []:
        for flavor in group["flavors"]:
            for entry in flavor["resources"]:
                yield flavor["name"], entry["name"], entry


def _cohort(spec: Json) -> str | None:
    return spec.get("cohortName") or spec.get("cohort")


def _root(cohort: str | None, cohorts: Mapping[str, Json]) -> str | None:
    for _ in cohorts:
        cohort = cohorts.get(cohort or "", {}).get("parentName") or cohort
    return cohort


def queue_quotas(name: str, specs: Mapping[str, Mapping[str, Json]]) -> dict[str, Quota]:
    """A ClusterQueue's quota by flavor. `specs` are those of Kueue's objects, by kind and name."""
    spec, cohorts = specs["ClusterQueue"][name], specs["Cohort"]
    root = _root(_cohort(spec), cohorts)
    lenders = [
        each for key, each in specs["ClusterQueue"].items() if key != name and _root(_cohort(each), cohorts) == root
    ]
    lenders += [each for key, each in cohorts.items() if _root(key, cohorts) == root]
    lendable: Counter[tuple[str, str]] = Counter()
    for flavor, resource, entry in (each for lender in lenders if root for each in _entries(lender)):
        lendable[flavor, resource] += parse_amount(resource, entry.get("lendingLimit", entry["nominalQuota"]))
    quotas: dict[str, Quota] = {}
    for flavor, resource, entry in _entries(spec):
        nodes = specs["ResourceFlavor"].get(flavor, {})
        quota = quotas.setdefault(flavor, Quota({}, {}, nodes.get("nodeLabels") or {}, nodes.get("nodeTaints") or []))
        borrowable = lendable[flavor, resource]
        if "borrowingLimit" in entry:
            borrowable = min(borrowable, parse_amount(resource, entry["borrowingLimit"]))
        quota.guaranteed[resource] = parse_amount(resource, entry["nominalQuota"])
        quota.maximum[resource] = quota.guaranteed[resource] + borrowable
    return quotas


def _comparison(specs: Mapping[str, Mapping[str, Json]], limits: Mapping[str, int]) -> Iterator[str]:
    if not limits:
        return
    promised: Counter[tuple[str, str]] = Counter()
    for spec in [*specs["ClusterQueue"].values(), *specs["Cohort"].values()]:
        for flavor, resource, entry in _entries(spec):
            node_labels = specs["ResourceFlavor"].get(flavor, {}).get("nodeLabels") or {}
            accelerator = node_labels.get(labels.ACCELERATOR) or node_labels.get(labels.TPU_ACCELERATOR) or ""
            promised[resource, accelerator if resource in (GPU, TPU) else ""] += parse_amount(
                resource, entry["nominalQuota"]
            )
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
