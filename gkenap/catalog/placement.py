"""Which machines GKE places close together, and how many."""

from gkenap.catalog.machines import Machine, catalog

# It has no compact placement and needs no workload policy, but the autoscaler passes one on.
_MAY_HAVE_WORKLOAD_POLICY = ("ct6e",)
_SURGE_NODES = 1


def most_compact(machine: Machine, capacity: str | None = None) -> int:
    """The most machines in a compact pool, which keeps room for an upgrade's extra node; 0 if it can have none."""
    facts = machine.family_facts
    if capacity == "flex-start" and not facts.compact_flex_start:
        return 0
    return max(0, facts.compact_nodes - _SURGE_NODES)


def takes_policy(machine: Machine) -> bool:
    """Whether NAP creates these machines under a named policy. A family that the catalog lacks is taken to."""
    facts = machine.family_facts
    if facts.compact_nodes or facts.workload_policy != "never" or machine.family in _MAY_HAVE_WORKLOAD_POLICY:
        return True
    return all(known.family != machine.family for known in catalog().values())
