"""Which of the cluster's flavors have the machine, the class or the pool that a job names."""

from collections.abc import Collection

from gkenap.catalog.allocatable import usable
from gkenap.catalog.machines import Machine
from gkenap.catalog.shorthands import MachineChoice, gpus_meant, machine_choices, slice_sizes
from gkenap.errors import Problem, Refused, suggest
from gkenap.flavors import Allowance, ClassFlavor, Flavor, PoolFlavor, flavors_of
from gkenap.jobs.spec import Job
from gkenap.kube import labels
from gkenap.kube.resources import GPU
from gkenap.profile import Profile, Team

# Where --cpu or --memory alone is looked for, before the listed CPU machines: the largest of each series.
_DEFAULT_SERIES = ("e2-standard-32", "n2-standard-128", "n2-highmem-128")


class NoSuchHardware(Problem):
    """A problem that other hardware would not have. The fix given here, if any, is the other way out."""


def candidates(job: Job, profile: Profile, team: Team) -> list[tuple[Flavor, MachineChoice]]:
    """The flavors that have what the job names, the best first. Raises `Refused` if there is none."""
    if job.compute_class and job.node_pool:
        raise Refused(Problem("--node-pool", "cannot be used with --compute-class", "give one of them"))
    flavors = list(flavors_of(profile).values())
    asked = _machines_asked_for(job, profile, flavors)
    or_alike = machine_choices(job.compute_type or "", profile.all_machines, stand_ins=True) or asked
    if job.compute_class or job.node_pool:
        return [_named(job, flavors, or_alike)]
    if job.reservation and (holders := [flavor for flavor in flavors if flavor.draws_on(job.reservation)]):
        return _holding(job, holders, or_alike)
    for choices in (asked, or_alike):
        if found := [(flavor, one) for one in choices for flavor in _offering(one.machine, job, flavors, team)]:
            return sorted(found, key=lambda pair: not _is_filled_first(pair[0], pair[1].machine, job))
    in_a_class = (one.machine for one in or_alike if any(one.machine.name in flavor.machines for flavor in flavors))
    if job.compute_type and (machine := next(in_a_class, None)):
        raise Refused(NoSuchHardware("--compute-type", f"{machine.name} is offered only through a class"))
    raise Refused(_unavailable(asked[0].machine, profile))


def _machines_asked_for(job: Job, profile: Profile, flavors: Collection[Flavor]) -> list[MachineChoice]:
    text = job.compute_type
    if not text and (job.compute_class or job.node_pool):
        return []
    if not text and job.gke_nap_reservation:
        rule = "is required with a reservation, which is for one machine type"
        raise Refused(Problem("--compute-type", rule, "name that machine type"))
    if not text and job.gpus:
        return _machines_with_gpus(job.gpus, flavors)
    if not text and job.part:
        listed = [machine for flavor in flavors for machine in flavor.machine_types[:1] if flavor.offers(machine)]
        machines = [*(profile.all_machines[name] for name in _DEFAULT_SERIES), *listed]
        return [MachineChoice(machine) for machine in machines if not machine.accelerator and machine.arch == "amd64"]
    if not text:
        raise Refused(NoSuchHardware("--compute-type", "is required"))
    if found := machine_choices(text, profile.all_machines):
        return found
    generation = text.strip().lower().partition("-")[0]
    if slice_sizes(generation, profile.all_machines):
        raise Refused(NoSuchHardware("--compute-type", f"{text!r} is not a slice that {generation} comes in"))
    rule = f"{text!r} is not a known machine type or shorthand"
    gpus, _ = gpus_meant(text, profile.all_machines)
    if gpus and gpus.isdisjoint(machine.accelerator for flavor in flavors for machine in flavor.machine_types):
        rule += f", and the cluster has no {' or '.join(sorted(gpus))}"
    raise Refused(NoSuchHardware("--compute-type", rule))


def _machines_with_gpus(gpus: int, flavors: Collection[Flavor]) -> list[MachineChoice]:
    """The machines for a job that says only how many GPUs it wants, which is enough if the cluster has one kind."""
    having = [(flavor, machine) for flavor in flavors for machine in flavor.machine_types if machine.device == GPU]
    offered = {machine for flavor, machine in having if flavor.offers(machine) or flavor.has_prepaid(machine)}
    if len({machine.accelerator for _, machine in having}) != 1 or not offered:
        raise Refused(NoSuchHardware("--compute-type", "is required, to say which GPUs"))
    return [MachineChoice(machine) for machine in sorted(offered, key=lambda machine: _closeness(machine, gpus))]


def _closeness(machine: Machine, gpus: int) -> tuple[bool, int, int]:
    """A key that puts the smallest machine with that many GPUs first; or, if none has, the largest."""
    return machine.accelerator_count < gpus, abs(machine.accelerator_count - gpus), machine.vcpus


def _holding(job: Job, holders: Collection[Flavor], asked: list[MachineChoice]) -> list[tuple[Flavor, MachineChoice]]:
    """The pools and classes that draw on the job's reservation. It is in their quota, so no other flavor may use it."""
    only_reserved = [flavor for flavor in holders if flavor.capacities == ["reservation"]]
    if found := [(flavor, one) for one in asked for flavor in only_reserved if one.machine in flavor.machine_types]:
        return found
    holder = next(iter(holders))
    kind, named = ("class", "--compute-class") if isinstance(holder, ClassFlavor) else ("pool", "--node-pool")
    rule = f"{job.gke_nap_reservation} belongs to the {kind} {holder.name}, which has {', '.join(holder.machines[:8])}"
    raise Refused(Problem("--gke-nap-reservation", rule, f"use {named} {holder.name} in its place"))


def _is_filled_first(flavor: Flavor, machine: Machine, job: Job) -> bool:
    """Whether the flavor has that machine paid for already. The user's own queues put their flavors in order."""
    is_wanted = not job.capacity or [job.capacity] == flavor.capacities
    return is_wanted and flavor.has_prepaid(machine) and flavor.profile.queueing == "generated"


def _named(job: Job, flavors: Collection[Flavor], asked: list[MachineChoice]) -> tuple[Flavor, MachineChoice]:
    kind, what, where = (
        (ClassFlavor, "class", "--compute-class") if job.compute_class else (PoolFlavor, "pool", "--node-pool")
    )
    known = {flavor.name: flavor for flavor in flavors if isinstance(flavor, kind)}
    name = (job.compute_class or job.node_pool or "").lower()
    if job.node_pool and (owner := next((flavor for flavor in flavors if name in flavor.pools), None)):
        raise Refused(
            Problem(where, f"{name} is in the class {owner.name}", f"use --compute-class {owner.name} in its place")
        )
    if not (flavor := known.get(name)):
        fix = f"{suggest(name, known)}; a {what} has a quota only if the stack lists it under `{kind.section}`"
        raise Refused(Problem(where, f"{name} is not a {what} that jobs can ask for here", fix))
    fitting = [choice for choice in asked if choice.machine in flavor.machine_types]
    if asked and not fitting:
        rule = f"{job.compute_type} is not a machine of {name}, which has {', '.join(flavor.machines[:8])}"
        raise Refused(Problem("--compute-type", rule, "leave it out"))
    smallest = min(flavor.machine_types, key=lambda machine: _closeness(machine, job.gpus or 0)[:2])
    return flavor, fitting[0] if fitting else MachineChoice(smallest)


def _offering(machine: Machine, job: Job, flavors: Collection[Flavor], team: Team) -> list[Flavor]:
    """The flavors that give this machine. A job waits in one queue, so the one with the most room comes first."""

    def rank(flavor: Flavor) -> tuple[bool, bool, int, bool, bool]:
        queues = team.queues if flavor.profile.queueing == "generated" else []
        quota = next(
            (queue.quotas[flavor.name].maximum for queue in queues if flavor.name in queue.quotas), flavor.quota
        )
        room = usable(machine, flavor.profile.daemonset_reserve).count_in(quota)
        other_capacity = bool(flavor.capacities) and (job.capacity or "on-demand") not in flavor.capacities
        # Flex-start machines that are asked for one by one are paid for while the job waits for the rest.
        piecemeal = job.capacity == "flex-start" and (job.num_nodes or 1) > 1 and not flavor.queued
        # A static pool wins a tie.
        return other_capacity, piecemeal, -room, not isinstance(flavor, PoolFlavor), isinstance(flavor, Allowance)

    having = (flavor for flavor in flavors if flavor.offers(machine) or _is_filled_first(flavor, machine, job))
    return sorted(having, key=rank)


def _unavailable(machine: Machine, profile: Profile) -> Problem:
    if not profile.cluster.nap:
        why = "NAP is off, and no static pool has it"
    elif machine.accelerator and machine.accelerator not in profile.limits:
        why = f"the cluster has no limit for {machine.accelerator}, so NAP creates none"
    elif machine.accelerator:
        why = f"the {machine.accelerator} quota is for other machine types"
    elif labels.GENERAL_FLAVOR not in profile.flavors:
        why = "the limits leave no allowance for CPU-only work"
    else:
        why = "it is so small that GKE's own Pods would take much of it, so the CPU-only allowance leaves it out"
    fix = f"have {machine.name} added to cluster_autoscaling.limits"
    return NoSuchHardware("--compute-type", f"{machine.describe()} is not available: {why}", fix)
