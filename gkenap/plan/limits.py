"""The cluster-wide limits, and how many machines each claim gets under them."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor

from gkenap.catalog.allocatable import LEAST_USABLE_PERCENT
from gkenap.catalog.footprint import LIMIT_UNITS, REQUEST_UNITS, exceeded, total
from gkenap.kube.resources import Resources
from gkenap.plan.context import Context, mode_of
from gkenap.plan.demand import Demand

_DEFAULT_ALLOWANCE = {"cpu": 64, "memory": 256}


@dataclass(frozen=True)
class Grant:
    """How many steps of a claim the limits hold."""

    demand: Demand
    steps: int


@dataclass(frozen=True)
class Limits:
    """NAP's limits, and how they are divided."""

    maximums: dict[str, int]
    grants: list[Grant]
    """The fixed pools first."""
    allowance: Resources
    """What CPU-only jobs may request in all."""
    allowance_footprint: dict[str, float]
    """What their machines may take from the limits."""

    def steps(self, demand: Demand | None) -> int:
        return next((grant.steps for grant in self.grants if grant.demand.name == demand.name), 0) if demand else 0


def resolve_limits(context: Context, fixed: Sequence[Demand], wanted: Sequence[Demand]) -> Limits:
    """The limits for these claims. The `fixed` pools count at their largest; the `wanted` share what is left."""
    grants = [Grant(demand, demand.steps) for demand in fixed]
    if not context.nap:
        return Limits({}, grants, Resources(), {})
    caps = caps_of(context, wanted)
    held = total((demand.footprint, demand.steps) for demand in fixed)
    _refuse_caps_that_hold_nothing(context, caps, held, wanted)
    steps = _share_out({resource: cap - held.get(resource, 0) for resource, cap in caps.items()}, wanted)
    grants += [Grant(demand, count) for demand, count in zip(wanted, steps, strict=True)]
    context.notes += [
        f"The caps hold {grant.steps * grant.demand.machines_per_step} of the "
        f"{grant.demand.steps * grant.demand.machines_per_step} machines for {grant.demand.name}; quotas follow that."
        for grant in grants
        if grant.steps < grant.demand.steps
    ]
    used = total((grant.demand.footprint, grant.steps) for grant in grants)
    allowance, footprint = _allowance(context, {name: cap - used.get(name, 0) for name, cap in caps.items()})
    if context.live:
        return Limits(dict(context.live.limits), grants, allowance, footprint)
    asked = total((demand.footprint, demand.steps) for demand in [*fixed, *wanted])
    derived = {name: max(1, ceil(used.get(name, 0) + footprint.get(name, 0))) for name in LIMIT_UNITS}
    accelerators = {name: ceil(amount) for name, amount in sorted(asked.items()) if name not in LIMIT_UNITS}
    return Limits({**derived, **accelerators, **caps}, grants, allowance, footprint)


def caps_of(context: Context, wanted: Sequence[Demand]) -> dict[str, int]:
    """The limits that are given and not derived: the stack's own maximums, and an existing cluster's."""
    settings = context.config.cluster_autoscaling
    given = {"cpu": settings.autoprovisioning_cpu_max, "memory": settings.autoprovisioning_memory_max}
    caps = {resource: cap for resource, cap in given.items() if cap}
    if not context.live:
        return caps
    live = {resource: 0 for demand in wanted for resource in demand.footprint} | context.live.limits
    return {resource: min(cap, caps.get(resource, cap)) for resource, cap in live.items()}


def _refuse_caps_that_hold_nothing(
    context: Context, caps: Mapping[str, int], held: Mapping[str, float], wanted: Sequence[Demand]
) -> None:
    for resource, cap in caps.items():
        unit, base = LIMIT_UNITS.get(resource, resource), held.get(resource, 0)
        field = f"cluster_autoscaling.autoprovisioning_{resource}_max"
        where = f"the cluster's live {resource} limit" if context.live else field
        everything = ceil(base + sum(demand.footprint.get(resource, 0) * demand.steps for demand in wanted))
        too_big = [demand for demand in wanted if exceeded({resource: cap}, held, demand.footprint)]
        enough = ceil(base + sum(demand.footprint.get(resource, 0) for demand in wanted))
        fix = f"raise it to {enough} for one of each machine, or {everything} for all of them"
        fix = (fix if wanted else f"raise it to {enough}") + ("" if context.live else "; or remove it, to derive it")
        pools = "the system pool and the static pools" if context.config.node_pools else "the system pool"
        pools = "the cluster's pools" if mode_of(context.config) == "existing" else pools
        for demand in too_big:
            need = demand.footprint[resource]
            step = f" ({demand.machines_per_step:g} machines at once)" if demand.machines_per_step > 1 else ""
            rule = f"is {cap}, but one {demand.name}{step} beside {pools} needs {need:g} + {base:g} = {need + base:g}"
            context.refuse(where, f"{rule} {unit}", fix)
        if base > cap and not too_big and not context.live:
            context.refuse(where, f"is {cap}, but {pools} can grow to {base:g} {unit}", fix)


def _share_out(room: Mapping[str, float], wanted: Sequence[Demand]) -> list[int]:
    """Each claim's steps, dealt one at a time to whichever has the least of what it asked for, until none fits."""
    asked = total((demand.footprint, demand.steps) for demand in wanted)
    if all(asked.get(resource, 0) <= left for resource, left in room.items()):
        return [demand.steps for demand in wanted]
    room, granted = dict(room), [0] * len(wanted)
    turns = sorted((0.0, demand.name, index) for index, demand in enumerate(wanted))
    while turns:
        _, name, index = heapq.heappop(turns)
        demand = wanted[index]
        after = {
            resource: round(room[resource] - need, 6) for resource, need in demand.footprint.items() if resource in room
        }
        if min(after.values(), default=0) >= 0:
            room |= after
            granted[index] += 1
            if granted[index] < demand.steps:
                heapq.heappush(turns, (granted[index] / demand.steps, name, index))
    return granted


def _allowance(context: Context, room: Mapping[str, float]) -> tuple[Resources, dict[str, float]]:
    scaling = context.config.cluster_autoscaling
    settings = scaling.cpu_allowance
    chosen_caps = {"cpu": scaling.autoprovisioning_cpu_max, "memory": scaling.autoprovisioning_memory_max}
    allowance = Resources()
    footprint: dict[str, float] = {}
    for resource, given in (("cpu", settings.cpu), ("memory", settings.memory_gib)):
        percent = LEAST_USABLE_PERCENT[resource]
        amount = _DEFAULT_ALLOWANCE[resource] if given is None else given
        if resource in room:
            left = max(0, floor(room[resource] * percent / 100))
            # A live limit is often another tool's near-unlimited default, and no reason to hand it all out.
            amount = left if given is None and chosen_caps[resource] else min(amount, left)
        allowance[resource] = amount * REQUEST_UNITS[resource]
        footprint[resource] = min(ceil(amount * 100 / percent), room.get(resource, float("inf")))
    if all(allowance.values()):
        return allowance, footprint
    if 0 not in (settings.cpu, settings.memory_gib):
        context.notes.append("The caps leave nothing for CPU-only jobs on unlisted machines.")
    return Resources(), {}
