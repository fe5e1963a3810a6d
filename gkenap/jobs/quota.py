"""Whether the cluster's limits and the team's queues have room for a job on given hardware."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from gkenap.catalog.placement import most_compact
from gkenap.errors import Problem, Refused, refuse_if, suggest
from gkenap.flavors import TooLarge
from gkenap.flavors.queues import assigner_of, lacks_nodes_for
from gkenap.jobs.hardware import Hardware
from gkenap.jobs.options import flag
from gkenap.jobs.spec import Job
from gkenap.kube.assignment import Assignment, FlavorAssigner, Shortfall
from gkenap.kube.durations import exact_duration
from gkenap.kube.pods import Pod, PodSet
from gkenap.kube.resources import Resources, describe_amount
from gkenap.profile import Profile, Queue, Team

_MOST_QUEUED_MACHINES = 1000


class TeamQueues:
    """A team's queues, which say of a job whether Kueue would admit it in an idle cluster."""

    def __init__(self, profile: Profile, team: Team) -> None:
        self.profile, self.team = profile, team
        self._assigners: dict[str, FlavorAssigner] = {}

    def queue_for(self, job: Job, hardware: Hardware) -> tuple[Hardware, Queue | None]:
        """The queue that admits the job, or `Refused`. The user's own queues may trim the hardware's request."""
        if job.queue and self.profile.queueing == "off":
            rule = f"is {job.queue}, but the stack gives jobs no queues"
            raise Refused(Problem("--queue", rule, "leave it out, or have the queues named in kueue.config_path"))
        # The team's quota is asked first where it is the tighter.
        queue = self._generated_queue(job, hardware) if self.profile.queueing == "generated" else None
        refuse_if(_cluster_problems(job, hardware))
        return self._own_queue(job, hardware) if self.profile.queueing == "custom" else (hardware, queue)

    def _assign(self, queue: Queue, hardware: Hardware, without: Collection[str] = ()) -> Assignment:
        if queue.name not in self._assigners:
            self._assigners[queue.name] = assigner_of(self.profile, queue)
        return self._assigners[queue.name].assign([PodSet(hardware.pods, _pod(hardware))], without)

    def _generated_queue(self, job: Job, hardware: Hardware) -> Queue:
        flavor, team = hardware.flavor, self.team
        if not (queue := next((queue for queue in team.queues if flavor.name in queue.quotas), None)):
            raise Refused(Problem("the Profile", f"gives team {team.name} no queue for {flavor.name}", "write it anew"))
        if job.queue and job.queue != queue.name:
            rule = f"is {job.queue}, but {flavor.name} is in the queue {queue.name}"
            raise Refused(Problem("--queue", rule, "leave it out"))
        quota = queue.quotas[flavor.name]
        if quota.maximum != flavor.quota and (short := self._assign(queue, hardware).shortfall):
            resource = short.resource
            own, most = quota.guaranteed.get(resource, 0), quota.maximum.get(resource, 0)
            rule = (
                f"the job needs {_sum(hardware, resource)}, but team {team.name} can have "
                f"{describe_amount(resource, own)} of its own + {describe_amount(resource, most - own)} borrowed "
                f"of {flavor.name}"
            )
            raise Refused(TooLarge(_size_flag(job), rule, f"have the quota or borrowing of teams.{team.name} raised"))
        return queue

    def _own_queue(self, job: Job, hardware: Hardware) -> tuple[Hardware, Queue]:
        """The first of the user's own queues that admits the job to flavors whose nodes it can run on."""
        queues = [queue for queue in self.team.queues if job.queue in (None, queue.name)]
        if not queues:
            rule = f"{self.team.namespace} has no queue {job.queue or ''}".strip()
            raise Refused(Problem("--queue", rule, suggest(job.queue or "", [each.name for each in self.team.queues])))
        problems: list[Problem] = []
        for queue in queues:
            if queue.closed:
                rule = f"queue {queue.name} admits nothing, since {queue.closed}"
                problems.append(Problem("--queue", rule, "have kueue.config_path changed"))
                continue
            # Kueue admits nothing that asks for a resource which the queue leaves out.
            covered = {name for quota in queue.quotas.values() for name in quota.maximum}
            fitted = replace(hardware, request=hardware.request.only({*covered, hardware.machine.device or "cpu"}))
            assignment = self._assign(queue, fitted)
            nodeless = [name for name, quota in queue.quotas.items() if lacks_nodes_for(quota, _pod(fitted))]
            # Kueue goes on to the next flavor when it cannot place the job in one.
            if passed_over := [name for name in assignment.flavors if name in nodeless]:
                assignment = self._assign(queue, fitted, nodeless)
            if assignment.shortfall and passed_over:
                problems.append(_no_nodes_in(queue, fitted, passed_over[0]))
            elif assignment.shortfall:
                problems.append(_too_large_for(queue, job, fitted, assignment.shortfall))
            elif problem := _wrong_nodes(queue, fitted, assignment.flavors):
                problems.append(problem)
            else:
                added = {
                    key: value for name in assignment.flavors for key, value in queue.quotas[name].node_labels.items()
                }
                return replace(fitted, queue_labels=added), queue
        raise Refused(*problems)


def shortfall(hardware: Hardware, quota: Resources) -> str | None:
    """The resource of one flavor's quota that runs out first, unless all the job's Pods fit."""
    counted = hardware.request.charged().only(quota)
    return None if counted.scaled(hardware.pods).fits_in(quota) else counted.scarcest_in(quota)


def _pod(hardware: Hardware) -> Pod:
    """As much of the job's Pod as Kueue looks at."""
    spec = {**hardware.scheduling, "containers": [{"resources": {"requests": hardware.request.quantities()}}]}
    return Pod(metadata={"annotations": hardware.pod_annotations}, spec=spec)


def _sum(hardware: Hardware, resource: str) -> str:
    one = hardware.request.charged()[resource]
    return f"{hardware.pods} x {describe_amount(resource, one)} = {describe_amount(resource, one * hardware.pods)}"


def _cluster_problems(job: Job, hardware: Hardware) -> Iterator[Problem]:
    flavor = hardware.flavor
    if resource := shortfall(hardware, flavor.quota):
        there_is, setting = flavor.describe_limit(resource, hardware.machine)
        yield TooLarge(_size_flag(job), f"the job needs {_sum(hardware, resource)}, but {there_is}", f"have {setting}")
    elif (zone := hardware.node_request.zone) and (room := flavor.pods_in(zone, hardware.request)) < hardware.pods:
        rule = f"the job needs {hardware.pods} Pods in {zone}, but {flavor.name} has room for {room} there"
        yield TooLarge(_size_flag(job), rule, "leave --zone out")
    if flavor.queued and hardware.pods > _MOST_QUEUED_MACHINES:
        rule = f"is {hardware.pods}, and queued provisioning gives at most {_MOST_QUEUED_MACHINES} machines at once"
        yield TooLarge("--num-nodes", rule, "split the job")
    compact = most_compact(hardware.machine)
    if hardware.node_request.placement_policy and flavor.kind != "pool" and 0 < compact < hardware.pods:
        rule = f"is {hardware.pods}, and a placement policy holds at most {compact} of {hardware.machine.name}"
        yield TooLarge("--num-nodes", rule, "leave --placement-policy out")
    # Losing a node is a free restart, so a limit that the nodes do not live to see would never end the job.
    if 0 < hardware.longest_attempt_seconds < (job.limit_seconds or 0):
        most = exact_duration(hardware.max_run_seconds)
        rule = f"is {job.time_limit}, but the flex-start nodes of {flavor.name} last {most}, with their start-up"
        yield TooLarge("--time-limit", rule, "give the limit as `none` if the job resumes from a checkpoint")


def _too_large_for(queue: Queue, job: Job, hardware: Hardware, short: Shortfall) -> Problem:
    needs, machine = f"the job needs {_sum(hardware, short.resource)}", hardware.machine.name
    amount = describe_amount(short.resource, short.most)
    there_is = f"the flavors that suit {machine} have at most {amount}"
    if short.is_elsewhere:
        there_is = f"one flavor must hold all that it needs, and the closest, {short.flavor}, has at most {amount}"
    return TooLarge(_size_flag(job), f"{needs}, but in queue {queue.name} {there_is}", "have kueue.config_path changed")


def _no_nodes_in(queue: Queue, hardware: Hardware, flavor: str) -> Problem:
    rule = (
        f"in queue {queue.name}, the flavor {flavor} has a topologyName, so Kueue admits a job only on nodes that "
        f"exist, and this job's {hardware.flavor.hardware_name(hardware.node_request)} would have to be made for it"
    )
    fix = f"use a pool with `nodes`, or have {flavor} given a ProvisioningRequest check or no topologyName"
    return Problem("--queue", rule, f"{fix} in kueue.config_path")


def _wrong_nodes(queue: Queue, hardware: Hardware, flavors: list[str]) -> Problem | None:
    """The problem if Kueue would add a label of these flavors to the Pods' selector that leaves them no node."""
    pod = _pod(hardware)
    pod["spec"]["tolerations"] = [
        *pod.tolerations,
        *(one for name in flavors for one in queue.quotas[name].tolerations),
    ]
    added: dict[str, str] = {}
    for name in flavors:
        # One node must have the labels of all the flavors.
        added |= queue.quotas[name].node_labels
        if impossible := hardware.flavor.impossible_labels(hardware.node_request, pod, added):
            rule = (
                f"in queue {queue.name}, Kueue would give the job the flavor {name}, and then no node of "
                f"{hardware.flavor.hardware_name(hardware.node_request)} could have its label {impossible[0]}"
            )
            return Problem(
                "--queue", rule, f"have {name} given a taint in kueue.config_path, or put after a flavor that suits"
            )
    return None


def _size_flag(job: Job) -> str:
    if job.num_slices > 1 or job.topology:
        return "--num-slices" if job.num_slices > 1 else "--topology"
    given = ("num_nodes", "compute_class", "node_pool", "compute_type", "cpu")
    return flag(next((name for name in given if getattr(job, name)), "memory"))
