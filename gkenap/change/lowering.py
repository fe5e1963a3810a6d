"""Quota that an edit takes from a queue goes first. Pulumi would have it in both queues for a while.

In that while Kueue would admit a waiting job for which there are no machines.
"""

import copy
from collections.abc import Iterator, Mapping

from gkenap.install.objects import Json, Key, each
from gkenap.quantities import parse_amount, to_quantity


def lowered(live: Mapping[Key, Json], planned: Mapping[Key, Json]) -> Iterator[Json]:
    """The live queues and cohorts that lose quota, each with the lesser of its old and new amounts."""
    for key, body in sorted(live.items()):
        most, queue = _amounts(planned.get(key, {})), copy.deepcopy(body)
        for flavor, entry in _entries(queue):
            resource = entry["name"]
            for name in ("nominalQuota", "lendingLimit"):
                if parse_amount(resource, entry.get(name, 0)) > (amount := most.get((flavor, resource), 0)):
                    entry[name] = to_quantity(resource, amount)
        if queue != body:
            spec = {"resourceGroups": queue["spec"]["resourceGroups"]}
            yield {"apiVersion": body["apiVersion"], "kind": key.kind, "metadata": {"name": key.name}, "spec": spec}


def is_short(live: Json, planned: Json) -> bool:
    """Whether the live queue has less than is planned, as after a run that lowered it and was then given up."""
    has = _amounts(live)
    return any(amount > has.get(entry, 0) for entry, amount in _amounts(planned).items())


def _entries(queue: Json) -> Iterator[tuple[str, Json]]:
    for flavor in (flavor for group in each(queue, "spec", "resourceGroups") for flavor in each(group, "flavors")):
        yield from ((flavor["name"], entry) for entry in each(flavor, "resources"))


def _amounts(queue: Json) -> dict[tuple[str, str], int]:
    return {
        (flavor, entry["name"]): parse_amount(entry["name"], entry.get("nominalQuota", 0))
        for flavor, entry in _entries(queue)
    }
