"""Decides, with no cluster, whether a job could start on an idle one; and if not, what could."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, inf

from gkenap.catalog.machines import GPU, TPU
from gkenap.errors import Problem, Refused, refuse_if, suggest
from gkenap.jobs.hardware import Hardware, hardware_for, options
from gkenap.jobs.nearest import nearest
from gkenap.jobs.quota import queue_for, shortfall
from gkenap.jobs.sizing import TooLarge
from gkenap.jobs.spec import Job, spec_problems
from gkenap.profile import Profile, Queue, Team
from gkenap.quantities import exact_duration

REPLICATED_JOB = "main"
# A problem with one of these leaves nothing to work the hardware out from.
_HARDWARE_FLAGS = ("--num-", "--gke-nap-", "--cpu", "--memory", "--time-limit")


@dataclass(frozen=True)
class Placement:
    """An accepted job: where it queues, and on what it runs."""

    job: Job
    team: Team
    hardware: Hardware
    queue: str | None
    priority: str | None
    usd_hour: float | None
    notes: list[str]

    @property
    def limit_seconds(self) -> int | None:
        """Losing a node is a free restart, so with no limit a job that outlasts its nodes would never end."""
        return self.job.limit_seconds if self.job.time_limit else self.hardware.longest_attempt_seconds or None


def preflight(job: Job, profile: Profile, team: Team) -> Placement:
    problems = list(spec_problems(job))
    if "jobset" not in profile.addons:
        problems.append(Problem("cluster", "has no JobSet, which jobs need", "have jobset.install set to true"))
    priority = (job.priority or "").lower() or ("normal" if "normal" in profile.priorities else None)
    if priority and profile.queueing != "custom" and priority not in profile.priorities:
        problems.append(
            Problem("--priority", f"{priority} is not a priority here", suggest(priority, profile.priorities))
        )
    if any(problem.where.startswith(_HARDWARE_FLAGS) for problem in problems):
        refuse_if(problems)
    try:
        hardware, queue = _first_that_fits(job, profile, team)
    except Refused as refused:
        raise Refused(*problems, *refused.problems) from None
    refuse_if([*problems, *_name_problems(job, hardware)])
    notes = [*hardware.notes, *_cautions(job, profile, team, hardware, queue)]
    return Placement(job, team, hardware, queue.name if queue else None, priority, _price(profile, hardware), notes)


def _first_that_fits(job: Job, profile: Profile, team: Team) -> tuple[Hardware, Queue | None]:
    refusals = []
    for flavor, meaning in options(job, profile, team):
        try:
            return queue_for(job, profile, team, hardware_for(job, profile, flavor, meaning))
        except Refused as refused:
            refusals.append((flavor, meaning, refused.problems))
    # The refusal that is shown is of the hardware that comes closest.
    tried = [(nearest(job, profile, team, flavor, meaning), problems) for flavor, meaning, problems in refusals]
    best, problems = max(tried, key=lambda each: each[0].size)
    way_out = f"use {best.flags}, or " if best.flags else ""
    raise Refused(*(replace(each, fix=way_out + each.fix) if isinstance(each, TooLarge) else each for each in problems))


def _name_problems(job: Job, hardware: Hardware) -> Iterator[Problem]:
    suffix = f"-{REPLICATED_JOB}-{hardware.slices - 1}-{hardware.nodes - 1}-xxxxx"
    if (room := 63 - len(suffix)) < len(job.name):
        rule = f"has {len(job.name)} characters, but its Pods are named NAME{suffix} and may have 63"
        yield Problem("--name", rule, f"use at most {room}, as {job.name[:room].rstrip('-')}")


def _cautions(job: Job, profile: Profile, team: Team, hardware: Hardware, queue: Queue | None) -> Iterator[str]:
    machine = hardware.machine
    quota = queue.quotas.get(hardware.flavor.name) if queue and profile.queueing == "generated" else None
    if quota and shortfall(hardware, quota.guaranteed):
        yield f"This is more than team {team.name} is guaranteed: it runs on borrowed quota, and can be preempted."
    if hardware.max_run_seconds and not job.time_limit:
        yield (
            f"Its nodes last {exact_duration(hardware.max_run_seconds)} at most, so its time limit is "
            f"{exact_duration(hardware.longest_attempt_seconds)}. If it resumes from a checkpoint, --time-limit none "
            "lets it go on with new nodes."
        )
    by_nap = hardware.flavor.kind in ("machine", "general") and not job.gke_nap_reservation
    for pool in profile.flavors.values() if by_nap else ():
        if pool.kind == "pool" and machine.name in pool.machines and job.capacity in (None, *pool.capacities):
            yield f"NAP creates its nodes. The static pool {pool.name} has this machine too: --node-pool {pool.name}."
    needs_policy = machine.family == "a4x" or (machine.family == "tpu7x" and hardware.nodes > 1)
    if needs_policy and hardware.flavor.kind == "machine" and not job.placement_policy:
        yield f"{machine.name} probably needs a workload policy here; name one with --placement-policy."
    if job.placement_policy and hardware.flavor.kind == "pool":
        yield f"--placement-policy has no effect here: the pool {hardware.flavor.name} has its own placement."
    if machine.nap == "unlisted":
        yield f"{machine.name} is not in the autoscaler's published table; NAP may not create it."


def _price(profile: Profile, hardware: Hardware) -> float | None:
    """Of the whole machines; for a class, of the dearest that would hold its Pods."""
    flavor, count = hardware.flavor, hardware.machine.accelerator_count
    names = flavor.machines if flavor.kind == "class" else [hardware.machine.name]
    spot = flavor.capacities == ["spot"] or hardware.capacity == "spot"
    cost = max(
        ((machine.usd_hour_spot if spot else machine.usd_hour) or inf)
        * ceil(hardware.pods / (machine.accelerator_count // count if count else 1))
        for name in names
        if (machine := profile.all_machines[name]).accelerator_count >= count
    )
    # The plan knows which of a class's machines are only ever Spot.
    cost = min(cost, flavor.usd_hour or inf)
    return None if cost == inf else cost


def describe(placement: Placement) -> str:
    """What the request came to, in a line."""
    hardware = placement.hardware
    flavor, machine = hardware.flavor, hardware.machine
    count = f"{hardware.slices} slices of {hardware.nodes}" if hardware.slices > 1 else str(hardware.nodes)
    if flavor.kind == "class":
        devices = next((f" of {n} {name}" for name, n in hardware.request.items() if name in (GPU, TPU)), "")
        what = f"{count} x class {flavor.name}{devices}, {' then '.join(flavor.capacities)}"
    else:
        what = f"{count} x {machine.describe()}, {hardware.capacity or 'on-demand'}"
    pool = f"pool {flavor.name}" * (flavor.kind == "pool")
    parts = [what, pool, f"topology {hardware.topology}" * bool(hardware.topology), f"team {placement.team.name}"]
    cost = "price unknown" if placement.usd_hour is None else f"about {placement.usd_hour:.2f} USD an hour"
    return ", ".join(part for part in [*parts, cost + " at most" * (flavor.kind == "class" and "USD" in cost)] if part)
