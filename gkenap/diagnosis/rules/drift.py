"""Where `doctor` finds the teams' queues, quotas and access to differ from the Profile."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import inf

from gkenap.catalog.footprint import requestable
from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.quotas import accelerator_of, ours_and_others, planned_queues
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.diagnosis.wording import some
from gkenap.kube import labels
from gkenap.kube.fields import text
from gkenap.kube.queues import QuotaHolder
from gkenap.kube.resources import GPU, TPU, describe_amount
from gkenap.profile import Profile, Queue

RESTORE = "Run `pulumi up --refresh`."
_Amounts = Mapping[tuple[str, str], int]
"""By flavor and resource."""


@cause("Queues", "fault", "platform admin")
def queues_misrouted(s: Snapshot) -> Explanation | None:
    """A LocalQueue leads to another ClusterQueue than the planned one."""
    wrong = [
        (team.namespace, queue, target)
        for team in (s.evidence.profile.teams.values() if s.evidence.profile else ())
        for queue in team.queues
        if (target := text(s.evidence.find("LocalQueue", queue.name, team.namespace), "spec", "clusterQueue"))
        and target != queue.cluster_queue
    ]
    if not wrong:
        return None
    lines = [f"{where}/{queue.name} leads to {target}, not {queue.cluster_queue}" for where, queue, target in wrong]
    fix = (
        f"A LocalQueue cannot be redirected. Delete each, as with `kubectl delete localqueue {wrong[0][1].name} "
        f"-n {wrong[0][0]}`, and then run `pulumi up --refresh`."
    )
    return Explanation("Jobs are charged to another quota than their team's.", lines, fix)


@cause("Queues", "fault", "platform admin")
def shares_drift(s: Snapshot) -> Explanation | None:
    """A team's guarantee, or what it may borrow, is not the planned one."""
    if not (profile := s.evidence.profile):
        return None
    planned = planned_queues(s.evidence, profile)
    lines = [
        f"{team.name}, {difference}"
        for team in profile.teams.values()
        for queue in team.queues
        if (live := s.evidence.cluster_queue(queue.cluster_queue))
        for difference in _differences(queue, live, _lendable(profile, queue, live, planned))
    ]
    fix = "Run `pulumi up --refresh` to restore them, or put the new quotas in the stack config first."
    return Explanation("The teams' live quotas differ from the plan.", lines, fix) if lines else None


def _lendable(profile: Profile, queue: Queue, live: QuotaHolder, planned: list[QuotaHolder]) -> _Amounts:
    """What a queue could borrow with no limit. For the user's own it is a floor, as the Profile has no Cohorts."""
    if profile.queueing == "generated":
        return {
            (flavor, resource): profile.flavors[flavor].quota.get(resource, 0) - amount
            for flavor, quota in queue.quotas.items()
            if flavor in profile.flavors
            for resource, amount in quota.guaranteed.items()
        }
    lendable: Counter[tuple[str, str]] = Counter()
    for other in planned:
        if other.name != live.name and other.cohort == live.cohort:
            for key, quota in other.entries.items():
                lendable[key] += quota.nominal if quota.lending_limit is None else quota.lending_limit
    return lendable


def _differences(queue: Queue, live: QuotaHolder, lendable: _Amounts) -> Iterator[str]:
    planned = {
        (flavor, resource): (amount, quota.maximum.get(resource, amount) - amount)
        for flavor, quota in queue.quotas.items()
        for resource, amount in quota.guaranteed.items()
    }
    for flavor, resource in planned | live.entries:
        guaranteed, borrowable = planned.get((flavor, resource), (0, 0))
        quota = live.entries.get((flavor, resource))
        if (nominal := quota.nominal if quota else 0) != guaranteed:
            has, should = describe_amount(resource, nominal), describe_amount(resource, guaranteed)
            yield f"{flavor}: guaranteed {has}, {should} planned"
        limit = quota.borrowing_limit if quota and live.cohort else 0
        most = inf if limit is None else limit
        if most < borrowable or min(most, lendable.get((flavor, resource), 0)) > borrowable:
            may = "any amount" if limit is None else describe_amount(resource, limit)
            yield f"{flavor}: may borrow {may}, {describe_amount(resource, borrowable)} planned"


@cause("Limits", "fault", "platform admin")
def quota_drift(s: Snapshot) -> Explanation | None:
    """The queues hold more quota than the planned limits can supply."""
    profile = s.evidence.profile
    if not profile or profile.queueing != "generated":
        return None
    totals: Counter[tuple[str, str]] = Counter()
    ours, _ = ours_and_others(s.evidence, profile)
    for holder in ours:
        totals.update({key: quota.nominal for key, quota in holder.entries.items()})
    lines = [
        f"{flavor}: {describe_amount(resource, amount)} in the queues, {describe_amount(resource, planned)} planned"
        for (flavor, resource), amount in totals.items()
        if flavor in profile.flavors and amount > (planned := profile.flavors[flavor].quota.get(resource, 0))
    ]
    return Explanation("Kueue can admit more than NAP may create.", lines, RESTORE) if lines else None


@cause("Limits", "fault", "platform admin")
def quota_outside_stack(s: Snapshot) -> Explanation | None:
    """Queues that are not the stack's take the quota above the limits."""
    evidence, profile = s.evidence, s.evidence.profile
    if not profile or not evidence.nap:
        return None
    ours, others = (_by_limit(evidence, profile, holders) for holders in ours_and_others(evidence, profile))
    ceilings = {(name, ""): most for name, most in requestable(evidence.limits).items()}
    if profile.queueing == "generated":
        ceilings |= {(name, each.name): most for each in profile.flavors.values() for name, most in each.quota.items()}
    lines = []
    for (name, flavor), theirs in others.items():
        own, most = ours.get((name, flavor), Counter()).total(), ceilings.get((name, flavor))
        if own and most and own + theirs.total() > most:
            lines.append(
                f"{describe_amount(name, theirs.total())} in {some(theirs)} + {describe_amount(name, own)} of the "
                f"stack's, and {f'the flavor {flavor} has' if flavor else 'the limits hold'} "
                f"{describe_amount(name, most)}"
            )
    fix = "Lower or delete those queues. Or leave room for them: list less in cluster_autoscaling.limits than NAP has."
    return Explanation("With other queues, Kueue can admit more than NAP may create.", lines, fix) if lines else None


def _by_limit(
    evidence: Evidence, profile: Profile, holders: Sequence[QuotaHolder]
) -> dict[tuple[str, str], Counter[str]]:
    """Each holder's quota under each limit: of a resource or accelerator in all (flavor ""), and of each flavor."""
    found: dict[tuple[str, str], Counter[str]] = {}
    held = [(holder.name, quota) for holder in holders for quota in holder.entries.values() if quota.nominal]
    for holder, quota in held:
        accelerator = accelerator_of(evidence, profile, quota)
        # An accelerator that NAP has no limit for comes from static pools.
        static = quota.resource in (GPU, TPU) and accelerator and accelerator not in evidence.limits
        names = [] if static else filter(None, [accelerator, quota.resource])
        for key in [*((name, "") for name in names), (quota.resource, quota.flavor)]:
            found.setdefault(key, Counter())[holder] += quota.nominal
    return found


def access_objects(profile: Profile) -> list[tuple[str, str, str]]:
    """The kind, name and namespace of what lets jobs run and members in. A team with no account is not the stack's."""
    needed = []
    for team in (team for team in profile.teams.values() if team.service_account):
        needed += [("ServiceAccount", team.service_account, team.namespace)]
        needed += [("RoleBinding", labels.JOB_ROLE, team.namespace)]
        if team.members:
            needed += [
                ("RoleBinding", labels.MEMBER_ROLE, team.namespace),
                ("ClusterRoleBinding", labels.READER_ROLE, ""),
            ]
    return list(dict.fromkeys(needed))


@cause("Teams", "fault", "platform admin")
def access_missing(s: Snapshot) -> Explanation | None:
    """A team's service account or role binding is not in the cluster."""
    missing = [
        f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"
        for kind, name, namespace in (access_objects(s.evidence.profile) if s.evidence.profile else [])
        if s.evidence.lacks(kind, name, namespace)
    ]
    return Explanation(f"Missing: {some(missing)}.", fix=RESTORE) if missing else None


# This module's rules, in the order in which they are reported.
RANKING = (queues_misrouted, shares_drift, quota_drift, quota_outside_stack, access_missing)
