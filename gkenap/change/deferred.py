"""What a flavor gets without any edit asking for it: a topology, and another winner of a tie in its shares.

Each waits while it would cost a job that is there. A later `up` then applies it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from gkenap.change.fit import Queues
from gkenap.change.jobs import LiveJob
from gkenap.change.record import Deferred, Proposal
from gkenap.install.queues import queue_objects
from gkenap.kube import labels
from gkenap.kube.fields import Json, mappings_at, text
from gkenap.kube.jobsets import JobSet
from gkenap.kube.objects import key_of
from gkenap.kube.pods import Pod
from gkenap.kube.resources import Resources
from gkenap.kube.topology import NODE_GONE, PREFERRED, REQUIRED, topology_request
from gkenap.plan.teams import Tie, quota_of
from gkenap.profile import Profile


def to_defer(proposal: Proposal, jobs: Collection[LiveJob], standing: Queues) -> Deferred:
    """What has to wait, given the jobs and the queues of the live cluster."""
    if proposal.profile.queueing != "generated":
        return Deferred()
    return Deferred(
        sorted(_unplaceable(proposal.profile, jobs, standing)), dict(_relied_on(proposal, jobs, standing.profile))
    )


def deferring(profile: Profile, deferred: Deferred, ties: Mapping[str, Tie]) -> Profile:
    """The Profile without what has to wait."""
    flavors = {
        name: replace(flavor, topology_levels=[]) if name in deferred.topologies else flavor
        for name, flavor in profile.flavors.items()
    }
    teams = dict(profile.teams)
    for name, team in teams.items():
        kept = {
            flavor: quota_of(flavors[flavor], slots[name], ties[flavor][name])
            for flavor, slots in deferred.ties.items()
            if name in slots
        }
        queues = [
            replace(queue, quotas={flavor: kept.get(flavor, quota) for flavor, quota in queue.quotas.items()})
            for queue in team.queues
        ]
        teams[name] = replace(team, queues=queues)
    return replace(profile, flavors=flavors, teams=teams)


def without_deferred(proposal: Proposal, deferred: Deferred) -> Proposal:
    """The proposal as it will be applied."""
    if deferred == Deferred():
        return proposal
    profile = deferring(proposal.profile, deferred, proposal.ties)
    was, now = ({key_of(body): body for body in queue_objects(each)} for each in (proposal.profile, profile))
    specs = [now.get(key_of(body), body) if key_of(body) in was else body for body in proposal.specs]
    return replace(proposal, profile=profile, specs=specs)


def describe_deferred(deferred: Deferred) -> Iterator[str]:
    """A line of the summary for each flavor that waits."""
    for name in deferred.topologies:
        yield f"Kueue does not yet place jobs on {name} by topology. An `up` starts that once today's jobs are over."
    for name in deferred.ties:
        yield f"{name} stays with the teams that won its tie before, whose jobs rely on it. A later `up` passes it on."


def _unplaceable(profile: Profile, jobs: Collection[LiveJob], standing: Queues) -> Iterator[str]:
    for name, flavor in profile.flavors.items():
        if flavor.topology_levels and not text(standing.flavor_specs.get(name), "topologyName"):
            own = (job for job in jobs if name in standing.quotas(standing.cluster_queue(job)))
            if any(map(_suffers_placing, own)):
                yield name


def _suffers_placing(job: LiveJob) -> bool:
    """Whether the job could fail, or never start, if Kueue chose its nodes."""
    jobset, templates = JobSet(job.body), [pods.template for pods in job.pod_sets]
    # The recorder has taken the request off its Workload. Kueue would add another, and then refuse the two.
    is_relaxed = any(_asks_for_a_level(pods.template) for pods in jobset.pod_sets) and not any(
        map(_asks_for_a_level, templates)
    )
    return is_relaxed or any(map(_picks_neighbours, templates)) or any(map(_blames_itself, jobset.replicated_jobs))


def _asks_for_a_level(pod: Pod) -> bool:
    """Kueue itself marks the JobSet of a job that it places unasked as unconstrained, which does not count."""
    return bool(topology_request(pod).keys() & {REQUIRED, PREFERRED})


def _picks_neighbours(pod: Json) -> bool:
    """Whether it has a Pod affinity that Kueue, which ignores them, could break within one pool and zone."""
    terms = mappings_at(pod, "spec", "affinity", "podAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return any(text(term, "topologyKey") not in (labels.ZONE, labels.NODE_POOL) for term in terms)


def _blames_itself(group: Json) -> bool:
    """Whether a Job that is meant to outlive its nodes would take the loss of one under Kueue for a crash."""
    rules = mappings_at(group, "template", "spec", "podFailurePolicy", "rules")
    known = {text(condition, "type") for rule in rules for condition in mappings_at(rule, "onPodConditions")}
    return "DisruptionTarget" in known and NODE_GONE not in known


def _relied_on(
    proposal: Proposal, jobs: Collection[LiveJob], old: Profile | None
) -> Iterator[tuple[str, dict[str, int]]]:
    """The ties that the cluster has settled another way, where a job needs what its team won there."""
    if not old or old.queueing != "generated":
        return
    used: dict[tuple[str, str], Resources] = defaultdict(Resources)
    for job in jobs:
        for (name, resource), amount in job.usage.items():
            used[name, job.key.namespace] += {resource: amount}
    busy = {job.key.namespace for job in jobs}
    new = proposal.profile
    for name, tie in sorted(proposal.ties.items()):
        namespaces = {team: new.teams[team].namespace for team in tie}
        had, has = ({team: _guaranteed(each, name, namespaces[team]) for team in tie} for each in (old, new))
        if sorted(had.values()) != sorted(has.values()):
            continue
        for team in (team for team in tie if has[team] < had[team]):
            quota = quota_of(new.flavors[name], has[team], tie[team])
            would_borrow = not used[name, namespaces[team]].only(quota.guaranteed).fits_in(quota.guaranteed)
            # With a limit on its borrowing, a job that waits might never fit.
            if would_borrow or (quota.maximum != new.flavors[name].quota and namespaces[team] in busy):
                yield name, had
                break


def _guaranteed(profile: Profile, name: str, namespace: str) -> int:
    """The slots of a flavor that the team with that namespace is guaranteed."""
    queues = (queue for team in profile.teams.values() if team.namespace == namespace for queue in team.queues)
    cpu = next((queue.quotas[name].guaranteed.get("cpu", 0) for queue in queues if name in queue.quotas), 0)
    return round(cpu * profile.flavors[name].slots / profile.flavors[name].quota["cpu"]) if cpu else 0
