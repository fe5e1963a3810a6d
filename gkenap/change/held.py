"""What the plan keeps for running jobs although the stack file no longer asks for it, until they end."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from math import ceil

from gkenap.catalog.footprint import Footprint, total
from gkenap.change.fit import Queues, hosts
from gkenap.change.jobs import LiveJob
from gkenap.change.record import Proposal
from gkenap.change.stranding import account_of
from gkenap.kube import labels
from gkenap.kube.objects import Key
from gkenap.profile import Profile


def held_limits(
    jobs: Collection[LiveJob], old: Profile, proposal: Proposal, queues: Queues, earlier: Collection[str]
) -> dict[str, dict[str, float]]:
    """The room to add to NAP's limits for each lowered flavor: what its jobs' machines take beyond its new share.

    The limits are for the whole cluster, so without this room those machines would use up other hardware's share.
    `earlier` names the flavors that an earlier run lowered, and that may still need room.
    """
    new = proposal.profile
    nodes: dict[str, dict[str, Footprint]] = defaultdict(dict)
    for job in jobs:
        flavors = [name for pods in job.pod_sets for name in hosts(job, pods, queues)]
        # Among several that could host it, the one that Kueue charged.
        flavor = next((name for name, _ in job.usage if name in flavors), next(iter(flavors), ""))
        if flavor not in proposal.allotted or flavor not in old.flavors:
            continue
        if new.flavors[flavor].slots >= old.flavors[flavor].slots and flavor not in earlier:
            continue
        described = {
            old.all_machines[name].instance_type: old.all_machines[name] for name in old.flavors[flavor].machines
        }
        for name, node in job.nodes.items():
            kind = node.label(labels.INSTANCE_TYPE)
            machine = described.get(kind) or old.all_machines.get(kind)
            if machine and node.label(labels.NODE_POOL) not in proposal.pools:
                nodes[flavor][name] = machine.footprint
    held = {}
    for flavor, footprints in sorted(nodes.items()):
        allotted = proposal.allotted[flavor]
        used = total((footprint, 1) for footprint in footprints.values())
        held[flavor] = {
            name: amount - allotted.get(name, 0) for name, amount in used.items() if amount > allotted.get(name, 0)
        }
    return {flavor: excess for flavor, excess in held.items() if excess}


def raised_limits(limits: Mapping[str, int], held: Mapping[str, Footprint]) -> dict[str, int]:
    """NAP's limits, with room added for what running jobs hold."""
    extra = total((footprint, 1) for footprint in held.values())
    return {name: limits.get(name, 0) + ceil(extra.get(name, 0)) for name in {**limits, **extra}}


def held_accounts(
    jobs: Collection[LiveJob], generated: Collection[Key], teams: Mapping[str, str]
) -> dict[str, list[str]]:
    """The service accounts to keep, by namespace: those among `generated` that a remaining team's jobs run as."""
    accounts: dict[str, list[str]] = defaultdict(list)
    for key in sorted({key for job in jobs for key in account_of(job)}):
        if key in generated and key.namespace in teams:
            accounts[key.namespace].append(key.name)
    return dict(accounts)
