"""Decides, with no cluster, whether a job could start on an idle one; and if not, what could."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gkenap.catalog.shorthands import MachineChoice
from gkenap.errors import Problem, Refused, refuse_if, suggest
from gkenap.flavors import Flavor, TooLarge
from gkenap.jobs import timing
from gkenap.jobs.alternatives import alternatives
from gkenap.jobs.buckets import bucket_notes, bucket_problems
from gkenap.jobs.candidates import NoSuchHardware, candidates
from gkenap.jobs.constraints import readings, unmet_constraints
from gkenap.jobs.gang import Gang, gang_of
from gkenap.jobs.hardware import Hardware, hardware_for
from gkenap.jobs.held import holding_problems
from gkenap.jobs.nearest import nearest
from gkenap.jobs.network.advice import network_notes
from gkenap.jobs.network.pod_parts import mount_problems
from gkenap.jobs.options import flag
from gkenap.jobs.prepaid import Option, ReadUse, choose, passed_over
from gkenap.jobs.quota import TeamQueues, shortfall
from gkenap.jobs.spec import OPTIONS, Job, spec_problems
from gkenap.kube.durations import exact_duration, parse_duration
from gkenap.kube.fields import Json
from gkenap.profile import Profile, Queue, Team

REPLICATED_JOB = "main"


@dataclass(frozen=True)
class Placement:
    """An accepted job: where it queues, and on what it runs. `str` of it is the line that `job submit` prints."""

    job: Job
    team: Team
    hardware: Hardware
    queue: str | None
    priority: str | None
    usd_hour: float | None
    """The price of all its machines; None if that is not known."""
    notes: list[str]
    """The further lines that `job submit` prints, such as that it runs on borrowed quota."""
    gang: Gang

    @property
    def limit_seconds(self) -> int | None:
        return timing.limit_seconds(self.job, self.hardware)

    @property
    def grace_seconds(self) -> int:
        return timing.grace_seconds(self.job, self.hardware)

    @property
    def scheduling(self) -> Json:
        """The fields of a Pod's spec that get it its machine, beside the job's others. The affinity may be empty."""
        alone, gang = self.hardware.scheduling, self.gang
        return {
            "nodeSelector": alone["nodeSelector"] | gang.selector,
            "tolerations": alone["tolerations"] + gang.tolerations,
            "affinity": alone["affinity"] | gang.affinity,
        }

    def __str__(self) -> str:
        hardware, flavor = self.hardware, self.hardware.flavor
        count = f"{hardware.slices} slices of {hardware.nodes}" if hardware.slices > 1 else hardware.nodes
        parts = [
            f"{count} x {flavor.describe(hardware.node_request, hardware.request)}",
            *([f"topology {hardware.topology}"] if hardware.topology else []),
            *filter(None, [self.gang.closeness or (f"in {zone}" if (zone := hardware.node_request.zone) else "")]),
            f"team {self.team.name}",
            "price unknown" if self.usd_hour is None else flavor.describe_price(self.usd_hour),
        ]
        return ", ".join(parts)


def preflight(job: Job, profile: Profile, team: Team, read_use: ReadUse | None = None) -> Placement:
    """Where the team's job would run. Raises `Refused`, with every problem, if it could never start.

    `read_use` is given when the job is about to be submitted, and is called only if it has a choice of hardware.
    """
    problems = spec_problems(job)
    problems += holding_problems(job, profile)
    if "jobset" not in profile.addons:
        problems.append(Problem("cluster", "has no JobSet, which jobs need", "have jobset.install set to true"))
    priority = (job.priority or "").lower() or None
    # Cluster Toolkit's word for it is `medium`.
    if priority in (None, "medium") and priority not in profile.priorities and "normal" in profile.priorities:
        priority = "normal"
    if priority and profile.queueing != "custom" and priority not in profile.priorities:
        fix = (
            "leave it out: jobs have no queues" if profile.queueing == "off" else suggest(priority, profile.priorities)
        )
        problems.append(Problem("--priority", f"{priority} is not a priority here", fix))
    wrong = {problem.where for problem in problems}
    if "--mount" not in wrong:
        problems += bucket_problems(job, team, profile.storage)
    problems += _image_problems(job, profile, team)
    if "--grace-period" not in wrong:
        problems += _grace_problems(job, profile)
    sizing = {flag(name) for name, option in OPTIONS.items() if option.sizes_hardware}
    if wrong & sizing:
        refuse_if(problems)
    try:
        (hardware, queue), chosen = _best_that_fits(job, TeamQueues(profile, team), read_use)
    except Refused as refused:
        raise Refused(*problems, *refused.problems) from None
    refuse_if(
        [
            *problems,
            *_name_problems(job, hardware),
            *([] if "--platform" in wrong else _platform_problems(job, hardware)),
            *([] if "--mount" in wrong else mount_problems(job, hardware, profile)),
        ]
    )
    gang = gang_of(job, hardware, team.namespace, uuid.uuid4().hex if read_use else "")
    cautions = _cautions(job, profile, team, hardware, queue)
    notes = [*chosen, *hardware.notes, *gang.notes, *cautions, *bucket_notes(job, team, profile.storage)]
    notes += network_notes(job, hardware, profile, team)
    price = hardware.flavor.price(hardware.node_request, hardware.pods)
    return Placement(job, team, hardware, queue.name if queue else None, priority, price, notes, gang)


def _best_that_fits(job: Job, queues: TeamQueues, read_use: ReadUse | None) -> tuple[Option, list[str]]:
    found, refusals, asked = _found(job, queues), [], []

    def options() -> Iterator[Option]:
        for reading, flavor, choice in found:
            try:
                option = queues.queue_for(reading, hardware_for(reading, flavor, choice))
                refuse_if(unmet_constraints(job, option[0]))
            except Refused as refused:
                refusals.append((flavor, choice, [_blamed(each, job, reading) for each in refused.problems]))
                asked.append(reading)
            else:
                yield option

    if chosen := choose(options(), read_use if queues.profile.queueing == "generated" else None):
        option, notes = chosen
        return option, notes or ([] if job.capacity else passed_over(option, refusals))
    # The refusal that is shown is of the hardware that comes closest.
    tried = [
        (nearest(reading, queues, flavor, choice), problems)
        for reading, (flavor, choice, problems) in zip(asked, refusals, strict=True)
    ]
    best, problems = max(tried, key=lambda each: each[0].size)
    way_out = f"use {best.flags}, or " if best.flags else ""
    raise Refused(*(replace(each, fix=way_out + each.fix) if isinstance(each, TooLarge) else each for each in problems))


def _found(job: Job, queues: TeamQueues) -> list[tuple[Job, Flavor, MachineChoice]]:
    """The flavors that have what the job names, each with the job as it would ask for that flavor."""
    found: list[tuple[Job, Flavor, MachineChoice]] = []
    problems: list[Problem] = []
    for reading in readings(job, queues.profile) if job.constraints else [job]:
        try:
            refuse_if(spec_problems(reading) if job.constraints and not spec_problems(job) else [])
            found += [(reading, *each) for each in candidates(reading, queues.profile, queues.team)]
        except Refused as refused:
            problems = problems or [
                _blamed(_with_alternatives(each, reading, queues), job, reading) for each in refused.problems
            ]
    if not found:
        raise Refused(*problems)
    return found


def _blamed(problem: Problem, job: Job, reading: Job) -> Problem:
    """The problem, under the name of the constraint if that is what gave the option."""
    implied = {flag(name) for name in OPTIONS if getattr(job, name) != getattr(reading, name)}
    return replace(problem, where="--node-constraint") if problem.where in implied else problem


def _with_alternatives(problem: Problem, job: Job, queues: TeamQueues) -> Problem:
    if not isinstance(problem, NoSuchHardware):
        return problem
    fix = "; or ".join(filter(None, [alternatives(job, queues), problem.fix]))
    return replace(problem, fix=fix or f"this cluster has no hardware for team {queues.team.name}'s job")


def _grace_problems(job: Job, profile: Profile) -> Iterator[Problem]:
    if job.grace_period and parse_duration(str(job.grace_period)) > profile.jobs.max_grace_seconds:
        most = exact_duration(profile.jobs.max_grace_seconds)
        rule = f"is {job.grace_period}, but a job here may keep its machines for {most} at most once it is told to stop"
        yield Problem("--grace-period", rule, f"use --grace-period {most}, or have jobs.max_grace_period raised")


def _platform_problems(job: Job, hardware: Hardware) -> Iterator[Problem]:
    machine = hardware.machine
    if job.platform and job.platform.lower().split("/")[1] != machine.arch:
        rule = f"is {job.platform}, but {machine.name} is linux/{machine.arch}"
        yield Problem("--platform", rule, "choose another machine, or leave it out if the image has both")


def _name_problems(job: Job, hardware: Hardware) -> Iterator[Problem]:
    suffix = f"-{REPLICATED_JOB}-{hardware.slices - 1}-{hardware.nodes - 1}-xxxxx"
    if (room := 63 - len(suffix)) < len(job.name):
        rule = f"has {len(job.name)} characters, but its Pods are named NAME{suffix} and may have 63"
        yield Problem("--name", rule, f"use at most {room}, as {job.name[:room].rstrip('-')}")


def _image_problems(job: Job, profile: Profile, team: Team) -> Iterator[Problem]:
    for owner in filter(None, map(profile.repository_owners.get, (job.image or "").split("/"))):
        if owner.namespace != team.namespace:
            fix = "have that team copy it to a repository that you share"
            yield Problem("--image", f"is in the registry of team {owner.name}", fix)


def _cautions(job: Job, profile: Profile, team: Team, hardware: Hardware, queue: Queue | None) -> Iterator[str]:
    quota = queue.quotas.get(hardware.flavor.name) if queue and profile.queueing == "generated" else None
    if quota and shortfall(hardware, quota.guaranteed):
        yield f"This is more than team {team.name} is guaranteed: it runs on borrowed quota, and can be preempted."
    if profile.queueing == "off" and (kueue := profile.addons.get("kueue")):
        yield f"The stack has no queues for Kueue {kueue}, so the job asks for its nodes at once, under no quota."
    yield from timing.cautions(job, hardware)
    yield from hardware.flavor.cautions(hardware.node_request, hardware.nodes)
    if (
        hardware.capacities == ["flex-start"]
        and hardware.nodes > 1
        and not (hardware.flavor.queued or hardware.topology)
    ):
        yield (
            "Its flex-start machines come one by one, and are paid for while it waits for the rest. "
            "With queued_provisioning in the stack, they would come at once."
        )
    size = hardware.machine.accelerator_facts.domain_nodes
    if size and hardware.pods % size and hardware.flavor.creates_all_nodes:
        yield f"NAP creates these machines {size} at a time. The rest are for other jobs, and not in its price."
    if hardware.machine.nap == "unlisted":
        yield f"{hardware.machine.name} is not in the autoscaler's published table; NAP may not create it."
