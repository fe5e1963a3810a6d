"""The machines that jobs may use in an existing cluster whose stack lists none, from its live limits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf

from gkenap.catalog import tpu
from gkenap.catalog.allocatable import usable
from gkenap.catalog.footprint import Footprint, exceeded, total
from gkenap.catalog.machines import Machine
from gkenap.catalog.versions import is_older
from gkenap.plan.context import Context
from gkenap.plan.cost import worst_case
from gkenap.plan.demand import Demand, ListedMachine, listed_machine, machines_at_once, needs_fixed_pool
from gkenap.plan.limits import Grant, Limits, caps_of
from gkenap.plan.workload_policies import MOST_CHIPS_IN_EVERY_SHAPE

# The budget is treated as one more cap.
_USD = "usd_hour"


def largest_machines(context: Context, limits: Mapping[str, int], pools: Sequence[Demand]) -> list[ListedMachine]:
    """The largest usual machine that each limit holds beside the pools. It gives the flavor its name."""
    held = total((pool.footprint, pool.steps) for pool in pools)
    listed = []
    for accelerator, maximum in sorted(limits.items()):
        known = [machine for machine in context.machines.values() if machine.accelerator == accelerator]
        fitting = [
            machine
            for machine in known
            if not exceeded(
                {"cpu": 0, "memory": 0, **limits}, held, total([(machine.footprint, machines_at_once(machine))])
            )
        ]
        if any(map(needs_fixed_pool, known)):
            context.notes.append(
                f"The live {accelerator} limit gets no quota, since {known[0].name} does not work with NAP. "
                "Put it in node_pools."
            )
        elif fitting:
            machine = max(fitting, key=lambda m: (m.nap == "yes", m.accelerator_count, "highgpu" in m.name, -m.vcpus))
            nodes = maximum // machine.accelerator_count
            each = listed_machine(context, machine, nodes, f"the live {accelerator} limit", queued=False)
            # A live limit is often near-unlimited, and no reason to make a policy for every size of slice.
            policies = [one for one in each.policies if tpu.chips(one.topology) <= MOST_CHIPS_IN_EVERY_SHAPE]
            listed.append(replace(each, policies=tuple(policies)))
        elif accelerator not in ("cpu", "memory"):
            what = "whole NVLink domain" if any(machines_at_once(machine) > 1 for machine in known) else "known machine"
            context.notes.append(
                f"No {what} fits the live {accelerator} limit beside the cluster's pools, so it gets no quota."
            )
    return listed


def with_other_sizes(
    context: Context, listed: Sequence[ListedMachine], limits: Limits
) -> tuple[list[ListedMachine], Limits]:
    """Opens each quota to the accelerator's other machines. This uses only spare room, so no other quota shrinks."""
    widened = []
    for each in listed:
        grant = next(grant for grant in limits.grants if grant.demand is each.demand)
        wider, granted = _widened(context, each, grant.steps, _room_for(context, limits, grant))
        grants = [Grant(wider.demand, granted) if other is grant else other for other in limits.grants]
        limits = replace(limits, grants=grants)
        widened.append(wider)
    return widened, limits


def _room_for(context: Context, limits: Limits, grant: Grant) -> dict[str, float]:
    """What the caps and the budget leave, beside all the other claims."""
    others = replace(limits, grants=[other for other in limits.grants if other is not grant])
    taken = total(
        [*((other.demand.footprint, other.steps) for other in others.grants), (limits.allowance_footprint, 1)]
    )
    room = {name: cap - taken.get(name, 0) for name, cap in caps_of(context, [grant.demand]).items()}
    if (budget := context.config.budget_usd_hour) is not None:
        room[_USD] = budget - sum(line.usd_hour or 0 for line in worst_case(context, others))
    return room


def _widened(context: Context, listed: ListedMachine, steps: int, room: Footprint) -> tuple[ListedMachine, int]:
    """Adds each machine with which the room holds no fewer accelerators, were they all on the worst machine."""
    accelerator, left_out = listed.machine.accelerator, []
    for machine in _other_sizes(context, listed.machine):
        wider = _sharing_with(listed, machine)
        needs = {**wider.demand.footprint, _USD: inf if wider.demand.usd_hour is None else wider.demand.usd_hour}
        fit = min(int(room[name] // need) for name, need in needs.items() if name in room and need)
        enough = max(steps * listed.accelerators_per_step, machine.accelerator_count)
        if fit * wider.accelerators_per_step >= enough:
            listed, steps = wider, fit
        else:
            left_out.append(machine.name)
    if left_out:
        context.notes.append(
            f"Jobs cannot use {', '.join(left_out)}: with all {accelerator} on those, the live limits"
            f"{' or the budget' if _USD in room else ''} would be exceeded. To choose, set cluster_autoscaling.limits."
        )
    return listed, steps


def _other_sizes(context: Context, largest: Machine) -> list[Machine]:
    """Those that NAP creates in this cluster, the least demanding for each accelerator first."""
    found = [
        machine
        for machine in context.machines.values()
        if machine.accelerator == largest.accelerator
        and (machine.accelerator_count, machine.vcpus) != (largest.accelerator_count, largest.vcpus)
        and machine.accelerator_count <= largest.accelerator_count
        and machine.nap in ("yes", "explicit")
        and machines_at_once(machine) == 1
        and not (context.version and is_older(context.version, machine.family_facts.first_version))
        and min(usable(machine, context.reserve).values()) > 0
    ]
    return sorted(found, key=lambda m: (m.vcpus / m.accelerator_count, m.accelerator_count, m.name))


def _sharing_with(listed: ListedMachine, other: Machine) -> ListedMachine:
    """The listed machine with another in its quota. A step becomes the smallest one's accelerators, at their worst."""
    wider = replace(listed, others=(*listed.others, other))
    parts = {machine: 1 / wider.steps_on(machine) for machine in wider.machines}
    prices = {machine: inf if machine.usd_hour is None else machine.usd_hour * part for machine, part in parts.items()}
    dearest = max(prices, key=prices.__getitem__)
    demand = replace(
        listed.demand,
        steps=listed.demand.steps * listed.accelerators_per_step // wider.accelerators_per_step,
        footprint={name: max(m.footprint[name] * part for m, part in parts.items()) for name in other.footprint},
        usd_hour=None if prices[dearest] == inf else prices[dearest],
        machine=dearest.name,
        machines_per_step=parts[dearest],
    )
    return replace(wider, demand=demand)
