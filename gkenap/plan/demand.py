"""A claim on the cluster's limits, and the claims of the machines listed in `limits`."""

from collections import Counter
from dataclasses import dataclass
from math import gcd

from gkenap.catalog.allocatable import usable
from gkenap.catalog.footprint import Footprint
from gkenap.catalog.machines import Machine
from gkenap.config.model import Limit
from gkenap.kube import labels
from gkenap.kube.resources import Resources
from gkenap.plan.context import Context
from gkenap.plan.workload_policies import WorkloadPolicy, listed_policies
from gkenap.profile import StoredFlavor


@dataclass(frozen=True)
class Demand:
    """A claim on the limits, of up to `steps` times `footprint`.

    A step is a machine; or for a class, its largest machine or TPU slice.
    """

    name: str
    where: str
    steps: int
    footprint: Footprint
    usd_hour: float | None
    """For one step, at the dearest capacity type that it may get."""
    machine: str
    """The machine type; for a class, the dearest."""
    machines_per_step: float = 1


@dataclass(frozen=True)
class ListedMachine:
    """A machine type that NAP may create for jobs that name it."""

    machine: Machine
    queued: bool
    demand: Demand
    others: tuple[Machine, ...] = ()
    """Machines with the same accelerator that share its quota."""
    policies: tuple[WorkloadPolicy, ...] = ()

    @property
    def machines(self) -> list[Machine]:
        return [self.machine, *self.others]

    @property
    def accelerators_per_step(self) -> int:
        return gcd(*(machine.accelerator_count for machine in self.machines))

    def steps_on(self, machine: Machine) -> int:
        return machine.accelerator_count // self.accelerators_per_step if self.others else 1

    def quota(self, steps: int, reserve: Resources) -> Resources:
        """The quota for that many steps: enough for whole-machine Pods on any mix of its machines."""
        per_step = (
            usable(machine, reserve).divided(self.steps_on(machine), round_up=True) for machine in self.machines
        )
        return Resources.most(per_step).scaled(steps)

    def flavor(self, steps: int, reserve: Resources) -> StoredFlavor:
        """The machine type's flavor, when the limits grant it that many steps."""
        name = self.demand.name
        return StoredFlavor(
            name=name,
            kind="machine",
            # Labels and taints keep accelerators apart in one queue. Nothing would keep the others off the allowance.
            queue=labels.DEFAULT_QUEUE if self.machine.accelerator and not self.queued else name,
            machines=[machine.name for machine in self.machines],
            slots=steps,
            quota=self.quota(steps, reserve),
            capacities=["flex-start"] if self.queued else [],
            queued=self.queued,
            workload_policies={policy.topology: policy.name for policy in self.policies},
        )


def fixed_demand(name: str, where: str, machine: Machine, nodes: int, capacity: str = "on-demand") -> Demand:
    """The claim of that many machines of one type."""
    return Demand(name, where, nodes, machine.footprint, machine.price(capacity), machine.name)


def require_whole(context: Context, count: int, step: int, unit: str, where: str) -> bool:
    """Records a problem unless the count is a multiple of the step, and returns whether it is."""
    if count % step:
        choices = [str(n) for n in (count // step * step, (count // step + 1) * step) if n]
        context.refuse(where, f"is {count}, which is not a whole number of {unit}", f"use {' or '.join(choices)}")
    return not count % step


def require_room_for_pods(context: Context, machine: Machine, where: str) -> None:
    """Records a problem if the DaemonSets leave nothing of the machine."""
    if min(usable(machine, context.reserve).values()) <= 0:
        context.refuse(where, f"{machine.name} has no room left beside the DaemonSets", "choose a larger machine type")


def listed_machines(context: Context) -> list[ListedMachine]:
    """The machine types in `limits`. Entries for the same type add up."""
    counts: Counter[tuple[Machine, bool]] = Counter()
    places: dict[tuple[Machine, bool], str] = {}
    for index, limit in enumerate(context.config.cluster_autoscaling.limits or []):
        where = f"cluster_autoscaling.limits[{index}]"
        machine = context.machine(limit.autoprovisioning_machine_type, f"{where}.autoprovisioning_machine_type")
        if machine and (nodes := _nodes(context, limit, machine, where)):
            counts[machine, limit.queued_provisioning] += nodes
            places.setdefault((machine, limit.queued_provisioning), where)
    listed = []
    for (machine, queued), nodes in counts.items():
        name = f"{machine.name}-queued" if queued else machine.name
        demand = fixed_demand(name, places[machine, queued], machine, nodes)
        policies = tuple(listed_policies(context.config, machine, nodes))
        listed.append(ListedMachine(machine, queued, demand, policies=policies))
    return listed


def _nodes(context: Context, limit: Limit, machine: Machine, where: str) -> int:
    context.require_nap_machine(machine, where)
    require_room_for_pods(context, machine, where)
    if limit.autoprovisioning_resource_type not in (None, machine.accelerator):
        context.refuse(
            f"{where}.autoprovisioning_resource_type",
            f"is {limit.autoprovisioning_resource_type}, but {machine.name} has {machine.accelerator or 'none'}",
            "remove it: it is looked up",
        )
    if limit.queued_provisioning and not (machine.accelerator and "flex-start" in machine.sold_as):
        context.refuse(f"{where}.queued_provisioning", f"{machine.name} is not sold that way", "remove it")
    if limit.queued_provisioning:
        context.require_feature("flex_start", "flex-start with queued provisioning", where)
    settings = context.config.cluster_autoscaling
    disk = settings.autoprovisioning_disk_type
    if "autoprovisioning_disk_type" in settings.model_fields_set and disk not in machine.family_facts.boot_disks:
        context.notes.append(f"{machine.name} cannot boot from {disk}, so NAP gives it its family's default disk.")
    each = machine.accelerator_count or 1
    unit = f"{machine.name} machines, which have {each} accelerators each"
    # A wrong count still stands for a machine, so that the checks of the caps report in the same run.
    require_whole(context, limit.autoprovisioning_max_count, each, unit, f"{where}.autoprovisioning_max_count")
    return max(1, limit.autoprovisioning_max_count // each)
