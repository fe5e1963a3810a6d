"""Lowering queues' quota before Pulumi applies an edit.

Pulumi may raise one queue before it lowers another. Kueue would then admit a job for which there are no machines.
"""

import copy
from collections.abc import Iterator, Mapping

from gkenap.kube.fields import Json
from gkenap.kube.objects import Key
from gkenap.kube.queues import QuotaHolder
from gkenap.kube.resources import parse_amount, to_quantity


def lowered(live: Mapping[Key, Json], planned: Mapping[Key, Json]) -> Iterator[Json]:
    """The live queues and cohorts that lose quota, each with the lesser of its old and new amounts."""
    for key, body in sorted(live.items()):
        most, queue = _amounts(planned.get(key, {})), copy.deepcopy(body)
        for flavor, entry in QuotaHolder(queue).raw_entries():
            resource = entry["name"]
            for name in ("nominalQuota", "lendingLimit"):
                if parse_amount(resource, entry.get(name, 0)) > (amount := most.get((flavor, resource), 0)):
                    entry[name] = to_quantity(resource, amount)
        if queue != body:
            spec = {"resourceGroups": queue["spec"]["resourceGroups"]}
            yield {"apiVersion": body["apiVersion"], "kind": key.kind, "metadata": {"name": key.name}, "spec": spec}


def is_short(live: Json, planned: Json) -> bool:
    """Whether the live queue has less quota than is planned. An interrupted `up` may have left it lowered."""
    has = _amounts(live)
    return any(amount > has.get(entry, 0) for entry, amount in _amounts(planned).items())


def _amounts(queue: Json) -> dict[tuple[str, str], int]:
    return {key: entry.nominal for key, entry in QuotaHolder(queue).entries.items()}
