"""Whether the cluster's limits and the team's queues have room for a job on given hardware."""

from collections.abc import Iterator
from dataclasses import replace

from gkenap import labels
from gkenap.errors import Problem, Refused, refuse_if, suggest
from gkenap.jobs.hardware import Hardware
from gkenap.jobs.selectors import node_selector, tolerations
from gkenap.jobs.sizing import TooLarge
from gkenap.jobs.spec import Job, flag
from gkenap.profile import Profile, Queue, Quota, Team
from gkenap.quantities import Resources, describe_amount, exact_duration

_MOST_QUEUED_MACHINES = 1000


def queue_for(job: Job, profile: Profile, team: Team, hardware: Hardware) -> tuple[Hardware, Queue | None]:
    """The user's own queues may trim the request, so the hardware is returned too."""
    # The team's quota is asked first where it is the tighter.
    queue = _generated_queue(job, team, hardware) if profile.queueing == "generated" else None
    refuse_if(_cluster_problems(job, profile, hardware))
    return _own_queue(job, team, hardware) if profile.queueing == "custom" else (hardware, queue)


def _per_pod(hardware: Hardware) -> Resources:
    return {**hardware.request, "pods": 1}


def shortfall(hardware: Hardware, quota: Resources) -> str | None:
    """The resource that runs out first, unless all the Pods fit."""
    fits = {name: quota[name] // amount for name, amount in _per_pod(hardware).items() if name in quota}
    name = min(fits, key=lambda each: (fits[each], each in ("cpu", "memory")), default=None)
    return name if name and fits[name] < hardware.pods else None


def _sum(hardware: Hardware, resource: str) -> str:
    each = _per_pod(hardware)[resource]
    return f"{hardware.pods} x {describe_amount(resource, each)} = {describe_amount(resource, each * hardware.pods)}"


def _cluster_problems(job: Job, profile: Profile, hardware: Hardware) -> Iterator[Problem]:
    flavor, machine = hardware.flavor, hardware.machine
    if resource := shortfall(hardware, flavor.quota):
        have = describe_amount(resource, flavor.quota[resource])
        if flavor.kind == "general":
            why = f"the allowance for CPU-only jobs is {have}"
            setting = f"cluster_autoscaling.cpu_allowance raised, or {machine.name} added to the limits"
        else:
            held = f"{flavor.slots} {'Pods' if flavor.kind == 'class' else 'machines'}"
            if flavor.kind == "machine" and len(flavor.machines) > 1:
                held = "machines of any of its sizes"
            maximums = ", ".join(
                f"{name} {profile.limits[name]}" for name in machine.footprint if name in profile.limits
            )
            why = f"the cluster can have {have} of {flavor.name}, in {held}" + (
                f" (NAP limits: {maximums})" if maximums else ""
            )
            setting = f"the limit for {flavor.name} raised"
        rule = f"the job needs {_sum(hardware, resource)}, but {why}"
        yield TooLarge(_size_flag(job), rule, f"have {setting}")
    if flavor.queued and hardware.pods > _MOST_QUEUED_MACHINES:
        rule = f"is {hardware.pods}, and queued provisioning gives at most {_MOST_QUEUED_MACHINES} machines at once"
        yield TooLarge("--num-nodes", rule, "split the job")
    # Losing a node is a free restart, so a limit that the nodes do not live to see would never end the job.
    if 0 < hardware.longest_attempt_seconds < (job.limit_seconds or 0):
        most = exact_duration(hardware.max_run_seconds)
        rule = f"is {job.time_limit}, but the flex-start nodes of {flavor.name} last {most}, with their start-up"
        yield TooLarge("--time-limit", rule, "give the limit as `none` if the job resumes from a checkpoint")


def _size_flag(job: Job) -> str:
    if job.num_slices > 1 or job.topology:
        return "--num-slices" if job.num_slices > 1 else "--topology"
    given = ("num_nodes", "compute_class", "node_pool", "compute_type", "cpu")
    return flag(next((name for name in given if getattr(job, name)), "memory"))


def _generated_queue(job: Job, team: Team, hardware: Hardware) -> Queue:
    flavor = hardware.flavor
    queue = next(queue for queue in team.queues if flavor.name in queue.quotas)
    if job.queue and job.queue != queue.name:
        raise Refused(
            Problem("--queue", f"is {job.queue}, but {flavor.name} is in the queue {queue.name}", "leave it out")
        )
    quota = queue.quotas[flavor.name]
    if quota.maximum != flavor.quota and (resource := shortfall(hardware, quota.maximum)):
        own, most = quota.guaranteed[resource], quota.maximum[resource]
        rule = (
            f"the job needs {_sum(hardware, resource)}, but team {team.name} can have {describe_amount(resource, own)} "
            f"of its own + {describe_amount(resource, most - own)} borrowed of {flavor.name}"
        )
        raise Refused(TooLarge(_size_flag(job), rule, f"have the quota or borrowing of teams.{team.name} raised"))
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
        if not (resource := shortfall(fitted, best)):
            return fitted, queue
        rule = (
            f"the job needs {_sum(fitted, resource)}, but in queue {queue.name} the flavors that suit "
            f"{hardware.machine.name} have at most {describe_amount(resource, best[resource])}"
        )
        problems.append(TooLarge(_size_flag(job), rule, "have kueue.config_path changed"))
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
