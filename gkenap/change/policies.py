"""When a workload policy may go. Google deletes none that a pool has, and NAP removes its pools in its own time."""

import time
from collections.abc import Collection

from gkenap.change.facts import Facts
from gkenap.change.record import Proposal, Record
from gkenap.cluster.google import Google
from gkenap.kube.fields import Json, dig, mappings_at
from gkenap.kube.node_pools import is_naps
from gkenap.plan.workload_policies import WorkloadPolicy

# NAP takes ten minutes to give up an idle node, and then deletes its pools one at a time.
_VACANCY_SECONDS, _POLL_SECONDS = 1800, 10


def kept_policies(before: Record, proposal: Proposal, facts: Facts) -> list[WorkloadPolicy]:
    """The policies that leave the plan while NAP's pools have them. A later edit deletes them."""
    in_use = _policies_of_nap(facts.home.seen.gke) if facts.relation == "same" else set()
    leaving = {*before.policies, *before.kept_policies}.difference(proposal.policies)
    return sorted(policy for policy in leaving if policy.name in in_use)


def await_vacancy(google: Google, policies: Collection[str]) -> None:
    """Returns when no pool of NAP's has one of these policies, or after half an hour."""
    deadline = time.monotonic() + _VACANCY_SECONDS
    while time.monotonic() < deadline and not _policies_of_nap(google.describe_cluster()).isdisjoint(policies):
        time.sleep(_POLL_SECONDS)


def _policies_of_nap(gke: Json) -> set[str]:
    pools = (pool for pool in mappings_at(gke, "nodePools") if is_naps(pool["name"], pool))
    return {(dig(pool, "placementPolicy", "policyName") or "").rpartition("/")[2] for pool in pools}
