"""A class's pools of fixed size, which only the Profile names."""

from gkenap.diagnosis.evidence import Evidence
from gkenap.kube.fields import Json, mappings_at, strings


def rules_with_fixed_pools(evidence: Evidence, name: str) -> list[Json]:
    """All that can give a class's Pod a node: its priorities, and one more for each pool that they leave out."""
    compute_class = evidence.find("ComputeClass", name)
    rules = mappings_at(compute_class, "spec", "priorities")
    flavor = evidence.profile.flavors.get(name) if evidence.profile and compute_class else None
    listed = {pool for rule in rules for pool in strings(rule, "nodepools")}
    return rules + [{"nodepools": [pool]} for pool in (flavor.pools if flavor else ()) if pool not in listed]
