"""From a request to the hardware that could serve it: which flavor, how many Pods, and how large."""

from collections.abc import Iterator
from dataclasses import dataclass

from gkenap import labels
from gkenap.catalog import offers, tpu
from gkenap.catalog.allocatable import suits_allowance, usable
from gkenap.catalog.machines import TPU, Machine
from gkenap.catalog.shorthands import SHORTHANDS, Meaning, meanings
from gkenap.errors import Problem, Refused, refuse_if, suggest
from gkenap.jobs.sizing import pod_size
from gkenap.jobs.spec import Job
from gkenap.profile import Flavor, Profile, Team
from gkenap.quantities import Resources

# Where --cpu or --memory alone is looked for, before the listed CPU machines: the largest of each series.
_DEFAULT_SERIES = ("e2-standard-32", "n2-standard-128", "n2-highmem-128")
# A node's clock can start this long before the job's.
START_UP_SECONDS = 1800


@dataclass(frozen=True)
class Hardware:
    flavor: Flavor
    machine: Machine
    """For a class, the one asked for, or else its first."""
    nodes: int
    """In each slice."""
    slices: int
    topology: str
    capacity: str | None
    request: Resources
    """Of each Pod."""
    notes: list[str]

    @property
    def pods(self) -> int:
        return self.nodes * self.slices

    @property
    def max_run_seconds(self) -> int:
        """How long its nodes last at most; 0 if they have no end."""
        return offers.FLEX_START_SECONDS[-1] if self.capacity == "flex-start" else self.flavor.max_run_seconds

    @property
    def longest_attempt_seconds(self) -> int:
        """The longest time limit that ends a job before its nodes end; 0 if they have no end."""
        return self.max_run_seconds - min(START_UP_SECONDS, self.max_run_seconds // 4)


def options(job: Job, profile: Profile, team: Team) -> list[tuple[Flavor, Meaning]]:
    """The flavors that have what the job names, the best first. Never empty."""
    if job.compute_class and job.node_pool:
        raise Refused(Problem("--node-pool", "cannot be used with --compute-class", "give one of them"))
    asked = _meanings(job, profile)
    if job.compute_class or job.node_pool:
        return _named_option(job, profile, asked)
    found = [(flavor, meaning) for meaning in asked for flavor in _flavors_with(meaning.machine, job, profile, team)]
    if not found:
        raise Refused(_unavailable(job, asked[0].machine, profile))
    return found


def _meanings(job: Job, profile: Profile) -> list[Meaning]:
    text = job.compute_type
    if not text and (job.compute_class or job.node_pool):
        return []
    if not text and job.gke_nap_reservation:
        rule = "is required with a reservation, which is for one machine type"
        raise Refused(Problem("--compute-type", rule, "name that machine type"))
    if not text and (job.cpu or job.memory):
        listed = [flavor.machines[0] for flavor in profile.flavors.values() if flavor.kind in ("machine", "pool")]
        machines = [profile.all_machines[name] for name in [*_DEFAULT_SERIES, *listed]]
        return [Meaning(machine) for machine in machines if not machine.accelerator and machine.arch == "amd64"]
    if not text:
        raise Refused(Problem("--compute-type", "is required", what_there_is(profile)))
    if found := meanings(text, profile.all_machines):
        return found
    known = [*SHORTHANDS, *profile.all_machines]
    near = suggest(text, known)
    fix = f"{near} Otherwise {what_there_is(profile)}" if near.endswith("?") else what_there_is(profile)
    raise Refused(Problem("--compute-type", f"{text!r} is not a known machine type or shorthand", fix))


def what_there_is(profile: Profile) -> str:
    flags = {"machine": "--compute-type", "class": "--compute-class", "pool": "--node-pool"}
    choices = [
        f"{flags[flavor.kind]} {'|'.join(flavor.machines) if flavor.kind == 'machine' else flavor.name}"
        for flavor in profile.flavors.values()
        if flavor.kind in flags and flavor.slots
    ]
    general = ["a general machine such as --compute-type e2-standard-4"] * (labels.GENERAL_FLAVOR in profile.flavors)
    return (
        "use " + ", or ".join(dict.fromkeys(choices + general))
        if choices or general
        else "this cluster has no hardware for jobs"
    )


def _named_option(job: Job, profile: Profile, asked: list[Meaning]) -> list[tuple[Flavor, Meaning]]:
    kind, option = ("class", "--compute-class") if job.compute_class else ("pool", "--node-pool")
    name = (job.compute_class or job.node_pool or "").lower()
    flavor = profile.flavors.get(name)
    if not flavor or flavor.kind != kind:
        known = [each.name for each in profile.flavors.values() if each.kind == kind]
        raise Refused(Problem(option, f"{name} is not a {kind} that jobs can ask for here", suggest(name, known)))
    machines = [profile.all_machines[each] for each in flavor.machines]
    fitting = [meaning for meaning in asked if meaning.machine in machines]
    if asked and not fitting:
        rule = f"{job.compute_type} is not a machine of {name}, which has {', '.join(flavor.machines[:8])}"
        raise Refused(Problem("--compute-type", rule, "leave it out"))
    return [(flavor, fitting[0] if fitting else Meaning(min(machines, key=lambda machine: machine.accelerator_count)))]


def _flavors_with(machine: Machine, job: Job, profile: Profile, team: Team) -> list[Flavor]:
    having = [f for f in profile.flavors.values() if f.kind in ("machine", "pool") and machine.name in f.machines]
    general = profile.flavors.get(labels.GENERAL_FLAVOR)
    if general and not any(f.kind == "machine" for f in having) and suits_allowance(machine, profile.daemonset_reserve):
        having.append(general)
    queues = team.queues if profile.queueing == "generated" else []
    quotas = {name: quota.maximum for queue in queues for name, quota in queue.quotas.items()}
    whole = usable(machine, profile.daemonset_reserve)

    def rank(flavor: Flavor) -> tuple[bool, int, bool]:
        """A job waits in one queue, so it takes the one with the most room. A static pool wins a tie."""
        room = min(amount // whole[name] for name, amount in quotas.get(flavor.name, flavor.quota).items())
        other_capacity = bool(flavor.capacities) and (job.capacity or "on-demand") not in flavor.capacities
        return other_capacity, -room, flavor.kind != "pool"

    return sorted(having, key=rank)


def _unavailable(job: Job, machine: Machine, profile: Profile) -> Problem:
    classes = [f.name for f in profile.flavors.values() if f.kind == "class" and machine.name in f.machines]
    if classes:
        return Problem(
            "--compute-type", f"{machine.name} is offered only through a class", f"add --compute-class {classes[0]}"
        )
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
    fix = f"{what_there_is(profile)}; or have {machine.name} added to cluster_autoscaling.limits"
    return Problem("--compute-type", f"{machine.describe()} is not available: {why}", fix)


def hardware_for(job: Job, profile: Profile, flavor: Flavor, meaning: Meaning) -> Hardware:
    problems: list[Problem] = []
    nodes, topology = shape_of(job, flavor, meaning, problems)
    capacity = job.capacity or (flavor.capacities[0] if flavor.capacities and flavor.kind != "class" else None)
    problems += _capacity_problems(job, profile, flavor, meaning.machine)
    try:
        size = pod_size(job, profile, flavor, meaning.machine)
    except Refused as refused:
        raise Refused(*problems, *refused.problems) from None
    refuse_if(problems)
    return Hardware(flavor, size.machine, nodes, job.num_slices, topology, capacity, size.request, size.notes)


def shape_of(job: Job, flavor: Flavor, meaning: Meaning, problems: list[Problem]) -> tuple[int, str]:
    machine = meaning.machine
    nodes = job.num_nodes or meaning.nodes
    if meaning.nodes and nodes != meaning.nodes:
        problems.append(
            Problem("--num-nodes", f"is {nodes}, but {job.compute_type} means {meaning.nodes}", "leave it out")
        )
    if machine.device != TPU:
        if job.topology:
            problems.append(Problem("--topology", f"is for TPUs, and {machine.name} has none", "leave it out"))
        if job.num_slices > 1:
            problems.append(Problem("--num-slices", "is for TPUs", "leave it out; --num-nodes counts machines"))
        return nodes or 1, ""
    shapes = [flavor.topology] if flavor.topology else tpu.topologies(machine)
    sized = next((shape for shape in shapes if nodes in (None, tpu.hosts(machine, shape))), None)
    topology = (job.topology or "").lower() or meaning.topology or sized
    known = ", ".join(f"{shape} ({tpu.hosts(machine, shape)} hosts)" for shape in shapes[:8]) or "none that is known"
    if not topology or topology not in shapes:
        option, asked = ("--topology", topology) if topology else ("--num-nodes", f"{nodes} hosts")
        rule = f"{asked} is not a slice of {flavor.name if flavor.topology else machine.name}"
        problems.append(Problem(option, rule, f"its slices are {known}; --num-slices repeats one"))
        return 1, ""
    hosts = tpu.hosts(machine, topology)
    if meaning.topology and tpu.chips(meaning.topology) != tpu.chips(topology):
        rule = f"{topology} has {tpu.chips(topology)} chips, but {job.compute_type} means {tpu.chips(meaning.topology)}"
        problems.append(Problem("--topology", rule, "leave it out"))
    if nodes not in (None, hosts):
        problems.append(Problem("--num-nodes", f"is {nodes}, but a {topology} slice has {hosts} hosts", "leave it out"))
    return hosts, topology


def _capacity_problems(job: Job, profile: Profile, flavor: Flavor, machine: Machine) -> Iterator[Problem]:
    option = "--gke-nap-provisioning"
    if flavor.kind == "class" and (job.capacity or job.placement_policy):
        rule = f"the class decides the capacity ({', then '.join(flavor.capacities)}) and placement; GKE rejects both"
        yield Problem(option if job.capacity else "--placement-policy", rule, "leave it out")
    elif flavor.capacities and job.capacity not in (None, *flavor.capacities):
        rule = f"is {job.capacity}, but this cluster has {machine.name} only as {flavor.capacities[0]}"
        yield Problem(option, rule, "leave it out")
    elif flavor.kind == "pool" and job.gke_nap_reservation:
        yield Problem(
            "--gke-nap-reservation",
            f"is for NAP, and {flavor.name} is a static pool",
            f"use --node-pool {flavor.name} alone",
        )
    elif not flavor.capacities and (job.capacity or "on-demand") not in (sold := offers.sold_as(machine)):
        yield Problem(
            option, f"{machine.name} is not sold as {job.capacity or 'on-demand'}", f"use {' or '.join(sold)}"
        )
    zone = offers.parse_reservation(job.gke_nap_reservation).zone if job.gke_nap_reservation else ""
    if zone and profile.cluster.zones and zone not in profile.cluster.zones:
        rule = f"is in {zone}, and NAP creates nodes only in {', '.join(profile.cluster.zones)}"
        yield Problem("--gke-nap-reservation", rule, f"have {zone} added to cluster.zones")
    needed, version = offers.first_version(machine), profile.cluster.version
    if flavor.kind == "general" and needed and "-gke." in version and offers.is_older(version, needed):
        yield Problem(
            "--compute-type", f"{machine.name} needs GKE {needed}, and the cluster has {version}", "use another family"
        )
