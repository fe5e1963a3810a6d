"""The change check itself: a pure function of the last record, the new plan and live facts."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from gkenap import labels
from gkenap.change import obstacles
from gkenap.change.fit import Queues
from gkenap.change.held import held_accounts, held_limits, raised_limits
from gkenap.change.identity import Seen
from gkenap.change.jobs import LiveJob, live_jobs
from gkenap.change.live import COMPUTE_CLASS, Live, label
from gkenap.change.losses import Deletion, Effect, Loss, deletion_losses, refusals
from gkenap.change.lowering import is_short, lowered
from gkenap.change.names import lasting_names, with_names
from gkenap.change.pools import is_made_account, pool_changes
from gkenap.change.record import Declared, Proposal, Record, Steps, Unsettled, Verdict, dumps
from gkenap.change.stranding import WAIT, Offer, stranded
from gkenap.change.summary import summary
from gkenap.errors import Blocked, Problem
from gkenap.install.objects import LOCAL_QUEUE, NAMESPACE, QUEUE_TYPES, Key, dig, key_of

Relation = Literal["same", "replaced", "moved", "gone"]
"""Whether the stack stays in its cluster, has it made anew, goes to another, or has lost it and goes to another."""
LIFT_PROTECTION = "run `pulumi config set --path cluster.deletion_protection false` and `pulumi up` first"


@dataclass(frozen=True)
class Site:
    """A cluster: what it says of itself, and what is in it. Both are empty where there is no cluster."""

    seen: Seen = field(default_factory=Seen)
    live: Live = field(default_factory=Live)


@dataclass(frozen=True)
class Facts:
    relation: Relation
    home: Site
    """Where the stack is."""
    target: Site
    """Where it will be."""
    run: str = ""
    """A word that no other run has."""


def revision_of(proposal: Proposal) -> str:
    return hashlib.sha256(dumps(proposal).encode()).hexdigest()[:16]


def judge(before: Record, unsettled: Unsettled, proposal: Proposal, facts: Facts, *, confirmed: bool) -> Verdict:
    """Raises `Blocked` with all that stands in the way. `confirmed` accepts the losses, and nothing else."""
    profile = facts.home.seen.profile
    earlier = before.names if before.format > 1 or not profile else {t.namespace: n for n, t in profile.teams.items()}
    names = lasting_names(proposal.teams, earlier if facts.relation == "same" else {})
    record = Record(
        stack_id=before.stack_id,
        owner=proposal.owner,
        place=proposal.place,
        objects=[],
        revision=revision_of(proposal),
        cluster_uid="" if proposal.place.mode == "new" else facts.target.seen.uid,
        moves=before.moves + (facts.relation == "moved"),
        protected=proposal.protected,
        makes_network=proposal.makes_network,
        makes_account=proposal.place.mode == "new" and not proposal.account,
        usd_hour=proposal.usd_hour,
        crds=proposal.crds,
        pools=proposal.pools,
        buckets=proposal.buckets,
        empty_files=sorted(proposal.empty_files),
        names=names,
    )
    proposal = with_names(proposal, names)
    weigh = _edit if facts.relation in ("same", "gone") else _departure
    jobs = live_jobs(facts.home.live, before.owner)
    verdict, problems, losses = weigh(before, unsettled, proposal, facts, jobs, record)
    if problems or (losses and not confirmed):
        raise Blocked(*problems, *([] if confirmed else refusals(losses)))
    ended = {loss.what for loss in losses if loss.effect != Effect.INTERRUPTED}
    steps = replace(
        verdict.steps,
        summary=[*verdict.steps.summary, *(f"Confirmed: {one.where} {one.rule}" for one in refusals(losses)[:-1])],
        delete_jobs=[Declared(job.body["apiVersion"], *job.key[1:]) for job in jobs if job.key in ended],
    )
    return replace(verdict, steps=steps)


Weighed = tuple[Verdict, list[Problem], list[Loss]]


def _departure(
    before: Record, unsettled: Unsettled, proposal: Proposal, facts: Facts, jobs: list[LiveJob], record: Record
) -> Weighed:
    """The stack leaves its cluster: with the cluster if it made it, and else with all that it put there."""
    problems = list(_arrival_problems(proposal, facts.target.live, proposal.objects, before.stack_id))
    cause = "replacing the cluster" if facts.relation == "replaced" else f"leaving the cluster {before.place}"
    if before.protected:
        problems.append(
            Problem("cluster.deletion_protection", f"is true, and {cause} would delete it", LIFT_PROTECTION)
        )
    if before.format == 1 and before.place.mode == "new" and facts.home.seen.uid:
        rule = "cannot be done in the same run as an upgrade of gkenap"
        problems.append(Problem(cause, rule, "undo that edit, run `pulumi up`, and make it again"))
    if facts.relation == "moved" and facts.target.seen.holds(before):
        rule = "still holds this stack's objects from before it last moved"
        problems.append(Problem(f"the cluster {proposal.place}", rule, f"run `pulumi up` for {before.place} first"))
    leaving = {each.key for each in [*before.objects, *unsettled.objects] if not each.kept}
    deletion = Deletion(leaving, before.owner, whole_cluster=cause if before.place.mode == "new" else "", edit=cause)
    losses = list(deletion_losses(facts.home.live, jobs, deletion))
    if before.place.mode == "existing":
        without_pools = replace(proposal, pools={})
        losses += pool_changes(
            before, unsettled.pools, without_pools, facts.home.seen.gke, facts.home.live, jobs
        ).losses
    lines = [f"The stack leaves the cluster {before.place}, and is made anew in {proposal.place}."]
    return Verdict(replace(record, objects=proposal.objects), steps=Steps(lines)), problems, losses


def _edit(
    before: Record, unsettled: Unsettled, proposal: Proposal, facts: Facts, jobs: list[LiveJob], record: Record
) -> Weighed:
    """The stack stays in its cluster, or starts afresh in one."""
    seen, live = facts.target.seen, facts.target.live
    had = {each.key: each for each in [*unsettled.objects, *before.objects]}
    unsure = had.keys() if facts.relation == "gone" else {each.key for each in unsettled.objects}
    planned = {each.key: each for each in proposal.objects}
    # Pulumi would delete a namespace that the stack only stopped declaring.
    released = [
        name
        for name in proposal.existing_namespaces
        if (key := Key(*NAMESPACE, "", name)) not in planned and (key in had or name in before.released)
    ]
    leaving = {
        key: declared
        for key, declared in had.items()
        if key not in planned
        and not declared.kept
        and not (key.type == NAMESPACE and key.name in released)
        and live.find(key)
    }
    generated = [
        key for key in leaving if key.kind == "ServiceAccount" and label(live.find(key), labels.SOURCE) == "teams"
    ]
    accounts = held_accounts(jobs, generated, proposal.teams)
    for key in (Key("", "ServiceAccount", namespace, name) for namespace, names in accounts.items() for name in names):
        planned[key] = leaving.pop(key)
    remade = list(_remade(had, unsure, proposal, live))
    missing = sorted(key for key in planned if key in unsure and seen.uid and live.is_missing(key))
    doomed = {*leaving, *(key for key in remade if key.type != LOCAL_QUEUE)}

    standing = live.of_type(*QUEUE_TYPES)
    coming = {key_of(body): body for body in proposal.specs if key_of(body).type in QUEUE_TYPES}
    old = Offer(seen.profile, Queues(standing.values()), before.buckets, live.of_type(COMPUTE_CLASS))
    after = {key: body for key, body in standing.items() if key not in leaving} | coming
    classes = {key_of(body): body for body in proposal.specs if key_of(body).type == COMPUTE_CLASS}
    new = Offer(proposal.profile, Queues(after.values()), proposal.buckets, {**old.classes, **classes})
    pools = pool_changes(before, unsettled.pools, proposal, facts.home.seen.gke, live, jobs)
    losses = [
        *_emptied(before, proposal, leaving, live),
        *deletion_losses(live, jobs, Deletion(doomed, before.owner)),
        *stranded(live, jobs, doomed, old, new),
        *_lost_account(before, proposal, seen, jobs),
        *pools.losses,
    ]

    added = [
        each
        for key, each in planned.items()
        if key not in had and not (key.type == NAMESPACE and key.name in before.released)
    ]
    problems = [*pools.problems, *_cloud_problems(before, proposal, seen)]
    if seen.uid:
        problems += _arrival_problems(
            proposal, live, proposal.objects if facts.relation == "gone" else added, before.stack_id
        )
    if proposal.place.mode == "existing" and proposal.profile.queueing == "generated":
        problems += obstacles.overcommitted(proposal, {*had, *planned}, old.queues, new.queues)

    ended = {loss.what for loss in losses if loss.effect != Effect.INTERRUPTED}
    held, lines = {}, []
    if old.profile:
        if proposal.place.mode == "new" and proposal.profile.cluster.nap:
            running = [job for job in jobs if job.key not in ended]
            held = held_limits(running, old.profile, proposal, new.queues, before.held)
        raised = replace(proposal.profile, limits=raised_limits(proposal.profile.limits, held))
        lines = summary(old.profile, raised, (before.usd_hour, proposal.usd_hour), held)
    marks = {str(key): before.restored[str(key)] for key in planned if str(key) in before.restored}
    waiting = any(job.queue and not job.admitted_by for job in jobs)
    lower = list(lowered({key: standing[key] for key in standing if key in had}, after)) if waiting else []
    short = [key for key in coming if key in unsure and key in standing and is_short(standing[key], coming[key])]
    record = replace(
        record,
        objects=[planned[key] for key in sorted(planned)],
        former_accounts=accounts,
        held=held,
        released=released,
        # Sorted, since Pulumi compares the record as text.
        restored=dict(sorted((marks | {str(key): facts.run for key in [*missing, *short]}).items())),
    )
    touched = planned.keys() & {*missing, *remade, *short, *map(key_of, lower)}
    left = Unsettled([*leaving.values(), *(planned[key] for key in sorted(touched))], pools.unsettled)
    steps = Steps(lines, replace=sorted({*missing, *remade}), resize=pools.resize, lower=lower)
    return Verdict(record, left, steps), problems, losses


def _arrival_problems(proposal: Proposal, live: Live, added: Collection[Declared], stack_id: str) -> Iterator[Problem]:
    if live.version:
        yield from obstacles.version_problems(live, proposal.needs_version)
        yield from obstacles.unknown_kinds(live, proposal.kinds)
        yield from obstacles.foreign_objects(live, added, proposal.owner, stack_id)
        yield from obstacles.stranded_versions(live, proposal.crds)
        yield from obstacles.missing_namespaces(live, proposal)
        yield from obstacles.captured_workloads(live, added, proposal.owner)


def _remade(had: dict[Key, Declared], unsure: Collection[Key], proposal: Proposal, live: Live) -> Iterator[Key]:
    """The objects whose edit takes deleting them and creating them again."""
    specs = {key_of(body): body["spec"] for body in proposal.specs}
    for declared in proposal.objects:
        key = declared.key
        if key not in had or not (body := live.find(key)):
            continue
        if key.type == LOCAL_QUEUE:
            differs = specs[key].get("clusterQueue") != dig(body, "spec", "clusterQueue")
        else:
            differs = bool(had[key].fixed) and had[key].fixed != declared.fixed
            # The record has no digest in format 1, and has the new one already after an interrupted run.
            if declared.fixed and key in specs and (key in unsure or not had[key].fixed):
                differs |= not _is_part(specs[key], body["spec"])
        yield from [key] if differs else []


def _is_part(declared: object, live: object) -> bool:
    """Whether the live value has all that is declared. The cluster fills in the rest."""
    if isinstance(declared, dict):
        return all(_is_part(value, dig(live, name)) for name, value in declared.items())
    return declared == live or not (declared or live)


def _emptied(before: Record, proposal: Proposal, leaving: Collection[Key], live: Live) -> Iterator[Loss]:
    """A failed export leaves an empty file, which says nothing of what its author wants."""
    for file, source in proposal.empty_files.items():
        for key in sorted(leaving) if file not in before.empty_files else ():
            if label(live.find(key), labels.SOURCE) == source:
                yield Loss(key, Effect.DELETED, f"{file} becoming empty", "restore it, or remove the file or its entry")


def _made_account(before: Record, seen: Seen) -> str:
    """The nodes' account, if it is one that the stack made for its own cluster."""
    pools = (pool for pool in seen.gke.get("nodePools", []) if pool["name"] == labels.SYSTEM_POOL)
    account = next((dig(pool, "config", "serviceAccount") or "" for pool in pools), "")
    is_made = before.makes_account or (before.format == 1 and before.place.mode == "new")
    return account if is_made and is_made_account(account) else ""


def _lost_account(before: Record, proposal: Proposal, seen: Seen, jobs: Collection[LiveJob]) -> Iterator[Loss]:
    """NAP's nodes keep the account that they were made with."""
    if proposal.account and _made_account(before, seen):
        cause = "deleting the account that their nodes run as"
        yield from (Loss(job.key, Effect.STRANDED, cause, WAIT) for job in jobs if job.nodes)


def _cloud_problems(before: Record, proposal: Proposal, seen: Seen) -> Iterator[Problem]:
    if proposal.place.mode != "new" or not seen.gke:
        return
    fix = "remove it: the stack goes on using the one that it made"
    if before.makes_network and not proposal.makes_network:
        yield Problem("cluster.network", "names the network that this stack made, and would then delete", fix)
    if proposal.account and proposal.account == _made_account(before, seen):
        rule = "names the account that this stack made, and would then delete"
        yield Problem("cluster_autoscaling.service_account_email", rule, fix)
    cluster, zones = proposal.profile.cluster, seen.profile.cluster.zones if seen.profile else []
    if zones and cluster.nap and not cluster.zones:
        rule = f"cannot be left out once it is set: GKE would keep NAP to {', '.join(zones)}"
        yield Problem("cluster.zones", rule, "list every zone that NAP may use")
