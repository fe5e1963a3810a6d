"""Where a pool's machines may stand: compact placement, workload policies, reservations and zones."""

import hashlib
import re
from dataclasses import replace

from sandbox import labels as gke
from sandbox import machines
from sandbox.pools import Cluster, Pool
from sandbox.refusal import Refusal

# The autoscaler's table: the most nodes in one compact placement. Other families have none.
COMPACT_NODES = {"a3": 96, "a4": 1500, "g4": 1500} | dict.fromkeys(
    ("a2", "c2", "c2d", "c3", "c3d", "c4", "c4d", "c4n", "g2", "h3", "h4d", "m4", "n2", "n2d"), 150
)
SLICED_FAMILIES = ("a4x", "ct6e", "tpu7x")  # placed by a workload policy that has a topology
_SURGE = 1  # NAP keeps this much of a placement free for upgrades
_GROUP_NAME = re.compile(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?")
_DENSE = ("a3-ultragpu-", "a4-", "a4x-", "h4d-")  # sold in blocks, whatever the capacity type
_HOSTS_IN_A_SUB_BLOCK = 32


def buildable(pools: list[Pool], cluster: Cluster, zones_named: bool = False) -> list[Pool]:
    """Those that NAP could create, sized, zoned and named. With none, the first one's refusal is raised.

    `zones_named` says that a ComputeClass gave the pools their zones, so that NAP may not choose among them.
    """
    built, refusals = [], []
    for pool in pools:
        try:
            sized = _sized(pool, cluster)
            built += [replace(sized, zones=zones).provisioned() for zones in _zonings(sized, cluster, zones_named)]
        except Refusal as refusal:
            refusals.append(refusal)
    if refusals and not built:
        raise refusals[0]
    return built


def _sized(pool: Pool, cluster: Cluster) -> Pool:
    machine, topology = pool.machine, pool.labels.get(gke.TOPOLOGY, "")
    group, policy = pool.labels.get(gke.PLACEMENT_GROUP), pool.labels.get(gke.PLACEMENT)
    hosts = machines.slice_hosts(machine, topology) if machine.is_tpu else 1
    if not hosts:
        raise Refusal("nap.pod.machine.config.invalid", f"no {topology!r} slice of {machine.name}")
    if not machine.sold_as(pool.capacity):
        raise Refusal("nap.pod.machine.config.invalid", f"{machine.name} is not sold {pool.capacity}")
    if not machine.autoscales:
        raise Refusal("nap.pod.machine.config.invalid", f"{machine.name} does not autoscale")
    if group is not None and not _GROUP_NAME.fullmatch(group):
        raise Refusal("nap.pod.invalid.placement.group.name", group)
    pool = replace(pool, hosts=hosts, is_placed=bool(group or policy))
    if problem := policy_problem(pool, cluster.policies):
        raise Refusal("nap.pod.missing.placement.policy", problem)
    if problem := compact_problem(pool):
        raise Refusal("nap.pod.invalid.compact.placement.machine.family", problem)
    if machine.family == "a4x":
        return replace(pool, hosts=machines.NVLINK_HOSTS)
    if pool.is_placed and machine.family in COMPACT_NODES:
        return replace(pool, maximum=COMPACT_NODES[machine.family] - _SURGE)
    return pool


def policy_problem(pool: Pool, policies: dict[str, str]) -> str:
    """Why the pool's workload policy will not do, or an empty string. `policies` gives each one's topology."""
    machine, name = pool.machine, pool.labels.get(gke.PLACEMENT)
    is_slice = machine.is_tpu and pool.hosts > 1 and machine.family in SLICED_FAMILIES
    if not (machine.family == "a4x" or (is_slice and (name or machine.family == "tpu7x"))):
        return ""
    topology = pool.labels[gke.TOPOLOGY] if is_slice else machines.NVLINK_TOPOLOGY
    if not name:
        return f"{machine.name} needs a workload policy"
    if name not in policies:
        return f"could not find the workload policy {name}"
    return "" if policies[name] == topology else f"the policy {name} does not have the topology {topology}"


def compact_problem(pool: Pool) -> str:
    """Why the pool cannot have the placement that it asks for, or an empty string."""
    machine = pool.machine
    if not pool.is_placed or (machine.family in SLICED_FAMILIES and gke.PLACEMENT in pool.labels):
        return ""
    if machine.family not in COMPACT_NODES:
        return f"the {machine.family} family does not support compact placement"
    if gke.QUEUED in pool.labels:
        return "queued provisioning does not support compact placement"
    if pool.capacity == "flex-start" and not machine.name.startswith(_DENSE):
        return f"flex-start does not support compact placement of {machine.name}"
    return ""


def missing_zones(reservation: str, zones: tuple[str, ...], cluster: Cluster) -> list[str]:
    """Those of the zones that lack the reservation. One that nobody declared is in the first zone alone."""
    return [zone for zone in zones if zone not in cluster.reservations.get(reservation, zones[:1])]


def _zonings(pool: Pool, cluster: Cluster, zones_named: bool) -> list[tuple[str, ...]]:
    """The sets of zones that NAP may give the pool."""
    reservation, one_zone = pool.labels.get(gke.RESERVATION + "name"), pool.is_placed or pool.hosts > 1
    zones = tuple(zone for zone in pool.zones if (pool.machine.name, zone) not in cluster.lacking)
    if not zones or (zones_named and zones != pool.zones):
        raise Refusal("nap.pod.zonal.illegal.config", f"{pool.machine.name} is not in all of {', '.join(pool.zones)}")
    if zones_named:
        if reservation and (missing := missing_zones(reservation, zones, cluster)):
            raise Refusal("nap.pod.unusable.reservation", f"{reservation} is missing in {missing[0]}")
        if one_zone and len(zones) > 1:
            raise Refusal("nap.pod.zonal.illegal.config", f"compact placement cannot span {', '.join(zones)}")
        return [zones]
    if reservation and not (zones := tuple(z for z in zones if not missing_zones(reservation, (z,), cluster))):
        raise Refusal("nap.pod.unusable.reservation", f"{reservation} is in none of NAP's zones")
    return [(zone,) for zone in zones] if one_zone or reservation else [zones]


def topology_labels(pool: Pool, zone: str, node: str, index: int) -> dict[str, str]:
    """The block, sub-block and host of the pool's node with this index, if Compute Engine would reveal them."""
    name, is_prepaid = pool.machine.name, pool.capacity in ("reservation", "flex-start")
    is_whole_a3 = name.startswith("a3-") and name.endswith("-8g")
    if not (pool.is_placed or (pool.capacity != "spot" and name.startswith(_DENSE)) or (is_whole_a3 and is_prepaid)):
        return {}
    block = (zone, pool.labels.get(gke.RESERVATION + "name", pool.name))
    places = {"block": block, "subblock": (zone, pool.name, index // _HOSTS_IN_A_SUB_BLOCK), "host": node}
    return {gke.PLACE + level: hashlib.sha256(repr(place).encode()).hexdigest()[:32] for level, place in places.items()}
