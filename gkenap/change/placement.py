"""What a job's Pods ask of their nodes beyond a machine type, and whether an edit takes that away.

Each need is tested before and after the edit, so one that was never met does not hold the edit up.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from gkenap.catalog.nic_claims import nic_claim
from gkenap.catalog.offers import Reservation
from gkenap.catalog.placement import most_compact
from gkenap.change.fit import Queues, hosts
from gkenap.change.jobs import LiveJob
from gkenap.flavors import Flavor
from gkenap.install.references import networks_of
from gkenap.kube import labels
from gkenap.kube.fields import Json, mappings_at, strings, text
from gkenap.kube.kinds import COMPUTE_CLASS
from gkenap.kube.objects import Key
from gkenap.kube.pods import PodSet
from gkenap.kube.topology import REQUIRED, topology_request


@dataclass(frozen=True)
class Supply:
    """What decides the nodes that a cluster can give, before or after the edit."""

    queues: Queues
    classes: Mapping[Key, Json]
    policies: Collection[str]
    """The names of the stack's workload policies."""


@dataclass(frozen=True)
class _Need:
    """All those of a job's Pods that ask for the same."""

    pods: PodSet
    zones: Sequence[set[str]]
    """The sets of zones that they must each be in one of."""
    nic_claims: set[str]
    """The stack's templates for fast NICs that they claim."""

    @property
    def selector(self) -> dict[str, str]:
        return self.pods.template.selector


_Test = Callable[[_Need, Flavor, Supply], str]
"""Why a flavor cannot meet a need, as the subject of a sentence; empty if it can."""


def lost_placement(job: LiveJob, zones: Sequence[set[str]], old: Supply, new: Supply) -> Iterator[str]:
    """What the edit takes from a job that must be in one of each of these sets of zones, as subjects of sentences."""
    nics = {name for flavor in old.queues.flavors.values() for name in _nic_claims(flavor)}
    for pods in _alike(job.pod_sets):
        claims = mappings_at(pods.template, "spec", "resourceClaims")
        need = _Need(pods, zones, nics & {text(claim, "resourceClaimTemplateName") for claim in claims})
        had, has = ([side.queues.flavors[name] for name in hosts(job, pods, side.queues)] for side in (old, new))
        had = [_completed(flavor, new.queues.flavors.get(flavor.name)) for flavor in had]
        for test in (_made_to_order, _one_compact_pool, _room_in_zones, _fast_nics):
            if not all(test(need, flavor, old) for flavor in had):
                faults = [test(need, flavor, new) for flavor in has]
                yield from faults[:1] if all(faults) else ()
        yield from _lost_reservation(need, has, old, new)
        if (policy := need.selector.get(labels.PLACEMENT_POLICY, "")) in old.policies and policy not in new.policies:
            yield f"deleting the workload policy {policy}"


def _alike(pod_sets: Sequence[PodSet]) -> list[PodSet]:
    """The sets of Pods, each with the count of all that compete with it for the same nodes."""

    def rivals(pods: PodSet) -> int:
        asked = (pods.template.selector, pods.request)
        return sum(other.count for other in pod_sets if (other.template.selector, other.request) == asked)

    return [replace(pods, count=rivals(pods)) for pods in pod_sets]


def _completed(was: Flavor, now: Flavor | None) -> Flavor:
    """The flavor, with what an older Profile does not say of it taken to be unchanged."""
    if not now or (was.kind, was.slots, was.capacities) != (now.kind, now.slots, now.capacities):
        return was
    if was.kind == "pool" and not was.zones:
        was = replace(was, zones=now.zones, zone_slots=now.zone_slots)
    return replace(was, reservations=was.reservations or now.reservations)


def _named(flavor: Flavor) -> str:
    return f"the {flavor.kind} {flavor.name}" if flavor.kind in ("class", "pool") else flavor.name


def _made_to_order(need: _Need, flavor: Flavor, supply: Supply) -> str:
    """Only nodes that NAP makes for the job have the label of its placement group or its lease."""
    if need.selector.keys().isdisjoint((labels.PLACEMENT_GROUP, labels.LEASE)):
        return ""
    rules = _priorities(flavor, supply)
    has_only_pools = flavor.kind == "pool" or (flavor.pools and all(strings(rule, "nodepools") for rule in rules))
    return f"leaving {_named(flavor)} only static pools" if has_only_pools else ""


def _one_compact_pool(need: _Need, flavor: Flavor, supply: Supply) -> str:
    if labels.PLACEMENT_GROUP not in need.selector or not flavor.machines:
        return ""
    if flavor.kind == "class":
        room = max((_compact_room(rule, flavor) for rule in _priorities(flavor, supply)), default=0)
    else:
        room = 0 if flavor.kind == "pool" or flavor.queued else max(map(most_compact, flavor.machine_types))
    return "" if need.pods.count <= room else f"changing {_named(flavor)} so that NAP cannot make their placement group"


def _priorities(flavor: Flavor, supply: Supply) -> list[Json]:
    return mappings_at(supply.classes.get(Key(*COMPUTE_CLASS, "", flavor.name)), "spec", "priorities")


def _compact_room(rule: Json, flavor: Flavor) -> int:
    """The largest placement group that NAP makes under one priority of a ComputeClass."""
    if rule.keys() & {"nodepools", "reservations", "placement"} or len(strings(rule, "location", "zones")) > 1:
        return 0
    named = (text(rule, "machineType"), text(rule, "machineFamily"))
    machines = (each for each in flavor.machine_types if each.instance_type in named or each.family in named)
    return max((most_compact(each, "flex-start" if "flexStart" in rule else None) for each in machines), default=0)


def _room_in_zones(need: _Need, flavor: Flavor, _: Supply) -> str:
    # Static pools stay where they are, whatever the cluster's zones.
    known = flavor.zones if flavor.kind == "pool" or flavor.pools else flavor.possible_zones
    zones = set(flavor.zone_slots or known).intersection(*need.zones)
    if known and not zones:
        return f"taking {min(set().union(*need.zones) - set(known), default='their zone')} out of {_named(flavor)}"
    in_one = _stays_in_one_zone(need.pods, flavor)
    if not flavor.zone_slots or not (in_one or need.zones):
        return ""
    room = [flavor.pods_in(zone, need.pods.request) for zone in zones]
    if (most := max(room, default=0) if in_one else sum(room)) >= need.pods.count:
        return ""
    where = " and ".join(sorted(zones)) if len(zones) == 1 or not in_one else "one zone"
    return f"leaving {_named(flavor)} room for {most} of their Pods in {where}"


def _stays_in_one_zone(pods: PodSet, flavor: Flavor) -> bool:
    terms = mappings_at(
        pods.template, "spec", "affinity", "podAffinity", "requiredDuringSchedulingIgnoredDuringExecution"
    )
    # The recorder takes the request off a job that Kueue no longer places.
    is_placed = bool(flavor.topology_levels) and not flavor.queued
    asks_kueue = is_placed and topology_request(pods.template).get(REQUIRED) == labels.ZONE
    return asks_kueue or any(text(term, "topologyKey") == labels.ZONE for term in terms)


def _nic_claims(flavor: Flavor) -> set[str]:
    return {nic_claim(machine, flavor.rdma_nics).template for machine in flavor.machine_types if flavor.rdma_nics}


def _fast_nics(need: _Need, flavor: Flavor, _: Supply) -> str:
    """The claim's template and the Networks stay for as long as any other flavor has such NICs."""
    if not need.nic_claims <= _nic_claims(flavor):
        return f"taking `rdma` from {_named(flavor)}"
    has_networks = any(key.name != "default" for key in networks_of(need.pods.template))
    return f"taking `gpudirect` from {_named(flavor)}" if has_networks and not flavor.gpudirect else ""


def _lost_reservation(need: _Need, serving: Sequence[Flavor], old: Supply, new: Supply) -> Iterator[str]:
    """A pool or a class that gets a reservation counts on all its machines, and NAP is left none for the job."""
    if not (name := need.selector.get(labels.RESERVATION)):
        return
    reservation = Reservation(name, need.selector.get("cloud.google.com/reservation-project", ""))
    before = (_completed(flavor, new.queues.flavors.get(flavor.name)) for flavor in old.queues.flavors.values())
    if old.queues.profile and not any(flavor.draws_on(reservation) for flavor in (*before, *serving)):
        holders = (flavor for flavor in new.queues.flavors.values() if flavor.draws_on(reservation))
        yield from (f"giving the reservation {name} to {_named(flavor)}" for flavor in holders)
