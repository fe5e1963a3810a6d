"""Decides, with no cluster, whether a job could start on an idle one; and if not, what could."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gkenap import labels
from gkenap.catalog import tpu
from gkenap.catalog.machines import GPU, TPU
from gkenap.catalog.offers import FLEX_START_SECONDS
from gkenap.errors import Problem, Refused, refuse_if, suggest
from gkenap.jobs.hardware import Hardware, hardware_for, options
from gkenap.jobs.selectors import node_selector, tolerations
from gkenap.jobs.spec import Job, spec_problems
from gkenap.profile import Profile, Queue, Quota, Team
from gkenap.quantities import Resources, describe_amount, parse_duration

REPLICATED_JOB = "main"
_MOST_QUEUED_MACHINES = 1000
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
    for flavor, meaning in options(job, profile):
        try:
            hardware = hardware_for(job, profile, flavor, meaning)
            # The team's quota is asked first where it is the tighter, so that the nearest request meets both.
            queue = _generated_queue(job, team, hardware) if profile.queueing == "generated" else None
            refuse_if(_cluster_problems(job, profile, hardware))
            return _own_queue(job, team, hardware) if profile.queueing == "custom" else (hardware, queue)
        except Refused as refused:
            refusals.append(refused)
    raise refusals[0]


def _per_pod(hardware: Hardware) -> Resources:
    return {**hardware.request, "pods": 1}


def _shortfall(hardware: Hardware, quota: Resources) -> tuple[str, int] | None:
    """The resource that runs out first and how many Pods fit, unless they all do."""
    fits = {name: quota[name] // amount for name, amount in _per_pod(hardware).items() if name in quota}
    name = min(fits, key=lambda each: (fits[each], each in ("cpu", "memory")), default=None)
    return (name, fits[name]) if name and fits[name] < hardware.pods else None


def _sum(hardware: Hardware, resource: str) -> str:
    each = _per_pod(hardware)[resource]
    return f"{hardware.pods} x {describe_amount(resource, each)} = {describe_amount(resource, each * hardware.pods)}"


def _nearest(hardware: Hardware, pods: int, otherwise: str) -> str:
    if not pods:
        return otherwise
    if not hardware.topology:
        return f"use --num-nodes {pods}, or {otherwise}"
    if pods >= hardware.nodes:
        return f"use --num-slices {pods // hardware.nodes}, or {otherwise}"
    shapes = [] if hardware.flavor.topology else tpu.topologies(hardware.machine)
    smaller = [shape for shape in shapes if tpu.hosts(hardware.machine, shape) <= pods]
    if not smaller:
        return otherwise
    return f"use --compute-type {hardware.machine.name} --topology {max(smaller, key=tpu.chips)}, or {otherwise}"


def _cluster_problems(job: Job, profile: Profile, hardware: Hardware) -> Iterator[Problem]:
    flavor, machine = hardware.flavor, hardware.machine
    if short := _shortfall(hardware, flavor.quota):
        resource, pods = short
        have = describe_amount(resource, flavor.quota[resource])
        if flavor.kind == "general":
            why = f"the allowance for CPU-only jobs is {have}"
            setting = f"cluster_autoscaling.cpu_allowance raised, or {machine.name} added to the limits"
        else:
            held = f"{flavor.slots} {'Pods' if flavor.kind == 'class' else 'machines'}"
            maximums = ", ".join(
                f"{name} {profile.limits[name]}" for name in machine.footprint if name in profile.limits
            )
            why = f"the cluster can have {have} of {flavor.name}, in {held}" + (
                f" (NAP limits: {maximums})" if maximums else ""
            )
            setting = f"the limit for {flavor.name} raised"
        rule = f"the job needs {_sum(hardware, resource)}, but {why}"
        yield Problem(_size_flag(job, hardware), rule, _nearest(hardware, pods, f"have {setting}"))
    if flavor.queued and hardware.pods > _MOST_QUEUED_MACHINES:
        rule = f"is {hardware.pods}, and queued provisioning gives at most {_MOST_QUEUED_MACHINES} machines at once"
        yield Problem("--num-nodes", rule, f"use --num-nodes {_MOST_QUEUED_MACHINES}")
    if hardware.capacity == "flex-start" and job.time_limit and parse_duration(job.time_limit) > FLEX_START_SECONDS[-1]:
        yield Problem("--time-limit", f"is {job.time_limit}, but flex-start nodes last 7d at most", "use 7d or less")


def _size_flag(job: Job, hardware: Hardware) -> str:
    if job.num_slices > 1 or job.topology:
        return "--num-slices" if job.num_slices > 1 else "--topology"
    return "--num-nodes" if job.num_nodes else "--compute-class" if job.compute_class else "--compute-type"


def _generated_queue(job: Job, team: Team, hardware: Hardware) -> Queue:
    flavor = hardware.flavor
    queue = next(queue for queue in team.queues if flavor.name in queue.quotas)
    if job.queue and job.queue != queue.name:
        raise Refused(
            Problem("--queue", f"is {job.queue}, but {flavor.name} is in the queue {queue.name}", "leave it out")
        )
    quota = queue.quotas[flavor.name]
    if quota.maximum != flavor.quota and (short := _shortfall(hardware, quota.maximum)):
        resource, pods = short
        own, most = quota.guaranteed[resource], quota.maximum[resource]
        rule = (
            f"the job needs {_sum(hardware, resource)}, but team {team.name} can have {describe_amount(resource, own)} "
            f"of its own + {describe_amount(resource, most - own)} borrowed of {flavor.name}"
        )
        fix = _nearest(hardware, pods, f"have the quota or borrowing of teams.{team.name} raised")
        raise Refused(Problem(_size_flag(job, hardware), rule, fix))
    return queue


def _own_queue(job: Job, team: Team, hardware: Hardware) -> tuple[Hardware, Queue]:
    """The first of the user's own queues with a flavor for each of the job's resources."""
    queues = [queue for queue in team.queues if job.queue in (None, queue.name)]
    if not queues:
        names = [queue.name for queue in team.queues]
        raise Refused(
            Problem(
                "--queue", f"{team.namespace} has no queue {job.queue or ''}".strip(), suggest(job.queue or "", names)
            )
        )
    problems = []
    for queue in queues:
        covered = {name for quota in queue.quotas.values() for name in quota.maximum}
        # Kueue admits nothing that asks for a resource which the queue leaves out.
        request = {
            name: n
            for name, n in hardware.request.items()
            if name in covered or name == (hardware.machine.device or "cpu")
        }
        fitted = replace(hardware, request=request)
        suitable = [quota.maximum for quota in queue.quotas.values() if _suits(job, hardware, quota)]
        best = {name: max((quota.get(name, 0) for quota in suitable), default=0) for name in request}
        if not (short := _shortfall(fitted, best)):
            return fitted, queue
        resource, pods = short
        rule = (
            f"the job needs {_sum(fitted, resource)}, but in queue {queue.name} the flavors that suit "
            f"{hardware.machine.name} have at most {describe_amount(resource, best[resource])}"
        )
        problems.append(
            Problem(_size_flag(job, hardware), rule, _nearest(fitted, pods, "have kueue.config_path changed"))
        )
    raise Refused(*problems)


def _suits(job: Job, hardware: Hardware, quota: Quota) -> bool:
    selector = node_selector(job, hardware)
    # Kueue adds a flavor's labels to the Pods, so these must be ones that the job has already.
    decisive = (labels.ACCELERATOR, labels.TPU_ACCELERATOR, labels.COMPUTE_CLASS, labels.SPOT)
    tolerated = {(each["key"], each["value"]) for each in tolerations(job, hardware)}
    return all(
        selector.get(key, None if key in decisive else value) == value for key, value in quota.node_labels.items()
    ) and all(
        (taint.get("key"), taint.get("value")) in tolerated or taint.get("effect") == "PreferNoSchedule"
        for taint in quota.node_taints
    )


def _name_problems(job: Job, hardware: Hardware) -> Iterator[Problem]:
    suffix = f"-{REPLICATED_JOB}-{hardware.slices - 1}-{hardware.nodes - 1}-xxxxx"
    if (room := 63 - len(suffix)) < len(job.name):
        rule = f"has {len(job.name)} characters, but its Pods are named NAME{suffix} and may have 63"
        yield Problem("--name", rule, f"use at most {room}, as {job.name[:room].rstrip('-')}")


def _cautions(job: Job, profile: Profile, team: Team, hardware: Hardware, queue: Queue | None) -> Iterator[str]:
    machine = hardware.machine
    quota = queue.quotas.get(hardware.flavor.name) if queue and profile.queueing == "generated" else None
    if quota and _shortfall(hardware, quota.guaranteed):
        yield f"This is more than team {team.name} is guaranteed: it runs on borrowed quota, and can be preempted."
    needs_policy = machine.family == "a4x" or (machine.family == "tpu7x" and hardware.nodes > 1)
    if needs_policy and hardware.flavor.kind == "machine" and not job.placement_policy:
        yield f"{machine.name} probably needs a workload policy here; name one with --placement-policy."
    if machine.nap == "unlisted":
        yield f"{machine.name} is not in the autoscaler's published table; NAP may not create it."


def _price(profile: Profile, hardware: Hardware) -> float | None:
    """Of the whole machines; for a class, at its dearest."""
    flavor = hardware.flavor
    machines = (
        [profile.all_machines[name] for name in flavor.machines] if flavor.kind == "class" else [hardware.machine]
    )
    spot = flavor.capacities == ["spot"] or hardware.capacity == "spot"
    prices = [machine.usd_hour_spot if spot else machine.usd_hour for machine in machines]
    return None if None in prices else max(price for price in prices if price) * hardware.pods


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
    parts = [what, f"topology {hardware.topology}" * bool(hardware.topology), f"team {placement.team.name}"]
    cost = "price unknown" if placement.usd_hour is None else f"about {placement.usd_hour:.2f} USD an hour"
    return ", ".join(part for part in [*parts, cost + " at most" * (flavor.kind == "class" and "USD" in cost)] if part)
