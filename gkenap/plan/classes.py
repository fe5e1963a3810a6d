"""Compute classes: which machines each may get, its worst case, and its quota.

Kueue cannot see which priority supplied a node, so a class is one quota, counted in slots. A slot is one Pod with as
many accelerators as the class's smallest machine has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, lcm

from gkenap.catalog import offers, tpu
from gkenap.catalog.allocatable import pods_per_machine, share_of
from gkenap.catalog.machines import Machine, allowed_by_rule, machine_types_with
from gkenap.config.model import ComputeClass, Priority
from gkenap.errors import suggest
from gkenap.kube import labels
from gkenap.kube.durations import parse_duration
from gkenap.kube.resources import GPU, TPU, Resources
from gkenap.plan.context import Context, mode_of
from gkenap.plan.demand import Demand, require_room_for_pods, require_whole
from gkenap.plan.pools import Pool, slice_topology
from gkenap.plan.workload_policies import WorkloadPolicy, policy_for
from gkenap.profile import StoredFlavor


@dataclass(frozen=True)
class PlannedPriority:
    """One priority of a class, with the machines, the capacity type and the zones that it comes to."""

    settings: Priority
    machines: list[Machine]
    """All that GKE may choose under it, the smallest first."""
    capacity: str
    zones: list[str]
    pool: Pool | None = None
    workload_policy: WorkloadPolicy | None = None
    """The one that the stack makes for the pools that GKE creates under it."""

    @property
    def policy_name(self) -> str | None:
        return self.workload_policy.name if self.workload_policy else self.settings.placement_policy

    @property
    def is_prepaid(self) -> bool:
        return bool(self.pool.prepaid_nodes if self.pool else self.settings.reservation)

    @property
    def max_run_seconds(self) -> int:
        """How long its nodes last; 0 if they have no end."""
        if self.settings.max_run_duration:
            return parse_duration(self.settings.max_run_duration)
        return offers.FLEX_START_SECONDS[-1] if self.capacity == "flex-start" else 0


@dataclass(frozen=True)
class PlannedClass:
    """One of `compute_classes`, checked and with its priorities resolved."""

    name: str
    settings: ComputeClass
    rules: list[PlannedPriority]
    topology: str
    gke_installs_gib: bool
    long_warning: bool
    """Whether the Spot nodes that GKE creates for it give the long warning."""

    @property
    def machines(self) -> list[Machine]:
        return list(dict.fromkeys(machine for rule in self.rules for machine in rule.machines))

    @property
    def workload_policies(self) -> list[WorkloadPolicy]:
        """Those that the stack makes for it, apart from its static pools'."""
        return sorted({rule.workload_policy for rule in self.rules if rule.workload_policy})

    @property
    def slot_size(self) -> int:
        return min(machine.accelerator_count for machine in self.machines) or 1

    def slots_on(self, machine: Machine) -> int:
        return pods_per_machine(machine, self.slot_size)

    @property
    def slots_per_step(self) -> int:
        """The fewest slots that are whole machines, or whole slices, under every priority."""
        if self.topology:
            return tpu.chips(self.topology) // self.slot_size
        return lcm(*(self.slots_on(machine) for machine in self.machines))

    @property
    def demand(self) -> Demand | None:
        """The worst case of what the autoscaler may create for it. Static pools are counted on their own."""
        choices = [
            (machine, rule.capacity, self.slots_per_step // self.slots_on(machine))
            for rule in self.rules
            if not rule.pool
            for machine in rule.machines
        ]
        if not choices or not self.settings.max_count:
            return None
        worst: dict[str, float] = {}
        for machine, _, nodes in choices:
            for resource, amount in machine.footprint.items():
                worst[resource] = max(worst.get(resource, 0), amount * nodes)
        cost, dearest, nodes = max(((m.price(capacity) or inf) * n, m.name, n) for m, capacity, n in choices)
        steps = max(1, self.settings.max_count // (self.slot_size * self.slots_per_step))
        where = f"compute_classes.{self.name}"
        return Demand(f"class {self.name}", where, steps, worst, None if cost == inf else cost, dearest, nodes)

    def flavor(self, steps: int, reserve: Resources) -> StoredFlavor:
        """The class's flavor, when the limits grant it that many steps."""
        pools = {rule.pool.name: rule.pool for rule in self.rules if rule.pool}.values()
        slots = steps * self.slots_per_step + sum(pool.max_nodes * self.slots_on(pool.machine) for pool in pools)
        size, first = self.slot_size, self.machines[0]
        smallest = Resources.least(share_of(rule.machines[0], size, reserve) for rule in self.rules)
        # Rounded up, so that a machine's slots add up to all of it. The accelerators are what bounds the machines.
        per_slot = Resources.most(share_of(machine, size, reserve, round_up=True) for machine in self.machines)
        # With no accelerators to count machines by, Kueue counts Pods.
        per_slot += {} if first.device else {"pods": 1}
        nics = first.accelerator_facts.rdma_nics if self.settings.rdma else 0
        per_slot += {labels.RDMA_RESOURCE: nics} if nics else {}
        lifetimes = [rule.max_run_seconds for rule in self.rules]
        costs = [(pool.machine.price(pool.capacity) or inf) * pool.max_nodes for pool in pools]
        costs += [(demand.usd_hour or inf) * steps] if steps and (demand := self.demand) else []
        is_zoned = all(rule.zones for rule in self.rules)
        reserved = [(rule.pool or rule).settings.reservation for rule in self.rules]
        prepaid = sum(pool.prepaid_nodes * self.slots_on(pool.machine) for pool in pools)
        return StoredFlavor(
            name=self.name,
            kind="class",
            queue=self.name,
            machines=[machine.name for machine in self.machines],
            slots=slots,
            quota=per_slot.scaled(slots),
            default_request=smallest,
            capacities=list(dict.fromkeys(rule.capacity for rule in self.rules)),
            topology=self.topology,
            rdma_nics=nics,
            max_run_seconds=max(lifetimes) if all(lifetimes) else 0,
            min_run_seconds=min(filter(None, lifetimes), default=0),
            usd_hour=None if inf in costs else round(sum(costs), 4),
            zones=sorted({zone for rule in self.rules for zone in rule.zones}) if is_zoned else [],
            pools=[rule.settings.node_pool for rule in self.rules if rule.settings.node_pool],
            reservations=list(dict.fromkeys(offers.parse_reservation(path).path for path in reserved if path)),
            prepaid_slots=slots if any(rule.settings.reservation for rule in self.rules) else prepaid,
            prepaid_machines=list(
                dict.fromkeys(m.name for rule in self.rules if rule.is_prepaid for m in rule.machines)
            ),
            has_placement=any((rule.pool or rule).settings.placement_policy for rule in self.rules),
        )


def planned_classes(context: Context, pools: Sequence[Pool]) -> list[PlannedClass]:
    """The stack's compute classes, by name, without those that have a problem."""
    classes = [_class(context, name, each, pools) for name, each in sorted(context.config.compute_classes.items())]
    return [each for each in classes if each]


def _class(context: Context, name: str, settings: ComputeClass, pools: Sequence[Pool]) -> PlannedClass | None:
    where = f"compute_classes.{name}"
    context.require_feature("compute_class", "a compute class", where)
    context.require_in_region(settings.zones, f"{where}.zones")
    if name.startswith(("gke", "autopilot")):
        context.refuse(where, "GKE keeps names that start with gke or autopilot", "choose another")
    # GKE reports a pool that has the class's label and matches no priority.
    named = {rule.node_pool for rule in settings.priorities}
    implied = [Priority(node_pool=pool.name) for pool in pools if pool.compute_class == name and pool.name not in named]
    found = [
        _rule(context, priority, settings, pools, f"{where}.priorities[{index}]")
        for index, priority in enumerate([*settings.priorities, *implied])
    ]
    rules = [rule for rule in found if rule]
    if len(rules) < len(found):
        return None
    machines = [machine for rule in rules for machine in rule.machines]
    if len({machine.device for machine in machines}) > 1 or len({machine.arch for machine in machines}) > 1:
        rule = "mixes GPU, TPU and CPU-only machines, or architectures, and no one Pod can run on them all"
        context.refuse(f"{where}.priorities", rule, "make a class for each kind")
        return None
    topologies = {slice_topology(context, machine, settings.topology, where) for machine in machines}
    topologies |= {rule.pool.topology for rule in rules if rule.pool}
    counts = {machine.accelerator_count or 1 for machine in machines}
    if len(topologies) > 1 or (machines[0].device == TPU and len(counts) > 1) or any(n % min(counts) for n in counts):
        rule = "has machines whose slices or accelerator counts do not match, so no one Pod suits them all"
        context.refuse(f"{where}.priorities", rule, "make a class for each shape")
        return None
    gke_installs_gib = settings.rdma and not context.config.nccl_gib_plugin.install
    topology = topologies.pop()
    rules = [
        rule
        if rule.settings.node_pool or rule.settings.placement_policy
        else replace(rule, workload_policy=policy_for(context.config, rule.machines[0], topology))
        for rule in rules
    ]
    planned = PlannedClass(name, settings, rules, topology, gke_installs_gib, context.offers_long_warning("class"))
    _check_count(context, planned, where)
    if settings.rdma:
        _check_rdma(context, planned, where)
    return planned


def _check_count(context: Context, planned: PlannedClass, where: str) -> None:
    count, automatic = planned.settings.max_count, any(not rule.pool for rule in planned.rules)
    if automatic and not count:
        context.refuse(f"{where}.max_count", "is required", "give the most accelerators (or machines, if it has none)")
    elif count and automatic:
        step = planned.slot_size * planned.slots_per_step
        require_whole(context, count, step, f"machines or slices of {step} accelerators", f"{where}.max_count")
    elif count:
        context.refuse(f"{where}.max_count", "has no effect, since the pools have their own sizes", "remove it")


def _check_rdma(context: Context, planned: PlannedClass, where: str) -> None:
    where = f"{where}.rdma"
    context.require_feature("class_rdma", "RDMA in a compute class", where)
    nic_counts = {machine.accelerator_facts.rdma_nics for machine in planned.machines}
    if len(nic_counts) != 1 or 0 in nic_counts:
        capable = machine_types_with(lambda accelerator: accelerator.rdma_nics)
        context.refuse(
            where, f"is true, but RDMA needs the same NICs in every priority, and only {capable} have any", "remove it"
        )
    if any(rule.settings.node_pool for rule in planned.rules):
        context.refuse(where, "is true, but GKE adds the NICs only to pools that it creates", "remove the static pools")
    if len({zone for rule in planned.rules for zone in rule.zones or context.zones or ["any", "other"]}) != 1:
        context.refuse(where, "is true, but an RDMA network is in one zone", "give the class exactly one zone")
    network = context.config.cluster.network
    if network and "projects/" in network.name and f"projects/{context.config.project}/" not in network.name:
        context.refuse(where, "is true, but GKE does not create RDMA networks beside a Shared VPC", "remove it")
    if planned.gke_installs_gib and planned.machines[0].arch == "arm64":
        context.refuse(
            where, "is true, but GKE does not install gIB on Arm machines", "set nccl_gib_plugin.install to true"
        )
    elif planned.gke_installs_gib:
        context.require_feature("class_installs_gib", "RDMA without nccl_gib_plugin.install", where)


def _rule(
    context: Context, priority: Priority, owner: ComputeClass, pools: Sequence[Pool], where: str
) -> PlannedPriority | None:
    if priority.node_pool:
        return _pool_rule(context, priority, pools, where)
    if not context.nap:
        context.refuse(where, "needs NAP, which is switched off", "enable cluster_autoscaling, or name a node_pool")
    zones = priority.zones or owner.zones
    context.require_in_region(priority.zones, f"{where}.zones")
    if outside := [zone for zone in zones if context.zones and zone not in context.zones]:
        context.refuse(where, f"uses {outside[0]}, where NAP may not create nodes", "add it to cluster.zones")
    capacity = context.capacity(priority.capacity, priority.reservation, zones or context.zones, where)
    if priority.reservation and (zone := offers.parse_reservation(priority.reservation).zone):
        zones = [zone]
    machines = _machines(context, priority, capacity, where)
    if not machines:
        return None
    context.require_nap_machine(machines[0], where)
    context.require_sold_as(machines[0], capacity, where)
    context.require_boot_disk(machines[0], priority.disk_type, f"{where}.disk_type")
    require_room_for_pods(context, machines[0], where)
    if priority.max_run_duration and (
        capacity != "flex-start" or parse_duration(priority.max_run_duration) not in offers.FLEX_START_SECONDS
    ):
        context.refuse(f"{where}.max_run_duration", "is for flex-start, from 10m to 7d", "change or remove it")
    for feature, what in _features(priority, machines[0], capacity):
        context.require_feature(feature, f"{what} in a compute class", where)
    return PlannedPriority(priority, machines, capacity, zones)


def _features(priority: Priority, machine: Machine, capacity: str) -> list[tuple[str, str]]:
    reservation = offers.parse_reservation(priority.reservation) if priority.reservation else offers.Reservation("")
    gates = [
        (machine.device == GPU, "class_gpu_driver", "a GPU driver version"),
        (machine.device == TPU, "class_tpu", "a TPU"),
        (reservation.name, "class_reservation", "a reservation"),
        (reservation.block, "class_reservation_block", "a reservation block"),
        (reservation.sub_block, "class_reservation_sub_block", "a reservation sub-block"),
        (capacity == "flex-start", "flex_start", "flex-start"),
        (priority.placement_policy, "class_placement_policy", "a placement policy"),
        (
            priority.machine_family and (priority.disk_type or priority.disk_size_gb),
            "class_family_boot_disk",
            "a boot disk with a machine family",
        ),
    ]
    return [(feature, what) for used, feature, what in gates if used]


def _machines(context: Context, priority: Priority, capacity: str, where: str) -> list[Machine]:
    if bool(priority.machine_type) == bool(priority.machine_family):
        context.refuse(where, "needs exactly one of machine_type, machine_family and node_pool", "give one")
        return []
    if priority.machine_type:
        if priority.min_cores or priority.accelerator_count:
            context.refuse(where, "has min_cores or accelerator_count, which go with machine_family", "remove them")
        machine = context.machine(priority.machine_type, f"{where}.machine_type")
        return [machine] if machine else []
    family = allowed_by_rule(context.machines.values(), family=priority.machine_family or "")
    if not family:
        fix = suggest(priority.machine_family or "", {m.family for m in allowed_by_rule(context.machines.values())})
        context.refuse(f"{where}.machine_family", f"{priority.machine_family} is not a family that NAP creates", fix)
        return []
    family = [m for m in family if capacity in m.sold_as] or family
    family = [m for m in allowed_by_rule(family, min_cores=priority.min_cores or 0) if not m.shared_core]
    count = priority.accelerator_count or min((m.accelerator_count for m in family), default=0)
    family = sorted((m for m in family if m.accelerator_count == count), key=lambda m: (m.vcpus, m.memory_gib))
    if not family:
        context.refuse(
            where, f"no {priority.machine_family} machine has that many cores and accelerators", "ask for less"
        )
    # The rule names one accelerator type, and a family such as a3 has several.
    return [m for m in family if m.accelerator == family[0].accelerator]


def _pool_rule(context: Context, priority: Priority, pools: Sequence[Pool], where: str) -> PlannedPriority | None:
    ours = priority.node_pool in context.config.node_pools
    if extra := sorted(priority.model_fields_set - ({"node_pool"} if ours else {"node_pool", "machine_type"})):
        context.refuse(where, f"sets {', '.join(extra)} beside node_pool, but the pool decides those", "remove them")
    if ours:
        pool = next((pool for pool in pools if pool.name == priority.node_pool), None)
        return PlannedPriority(priority, [pool.machine], pool.capacity, pool.zones, pool) if pool else None
    if not priority.machine_type or mode_of(context.config) == "new":
        fix = "add it there; for a pool in an existing cluster, give its machine_type here"
        context.refuse(f"{where}.node_pool", f"{priority.node_pool} is not among the node_pools", fix)
        return None
    machine = context.machine(priority.machine_type, f"{where}.machine_type")
    return PlannedPriority(priority, [machine], "on-demand", []) if machine else None
