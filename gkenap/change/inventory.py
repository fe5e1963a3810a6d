"""What an edit does to each of the stack's objects: which stay, come, go, or are made again."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from gkenap.change.facts import Facts
from gkenap.change.held import held_accounts
from gkenap.change.jobs import LiveJob
from gkenap.change.live import Live
from gkenap.change.record import Declared, Proposal, Record, Unsettled
from gkenap.kube import labels
from gkenap.kube.fields import dig
from gkenap.kube.kinds import LOCAL_QUEUE, NAMESPACE
from gkenap.kube.objects import Key, key_of


@dataclass(frozen=True)
class Inventory:
    """The stack's objects, sorted by what the edit does to them."""

    had: dict[Key, Declared]
    unsure: set[Key]
    """Those that may not be as Pulumi's state has them."""
    planned: dict[Key, Declared]
    """What the stack will have, with the accounts that it holds for jobs."""
    added: list[Declared]
    leaving: dict[Key, Declared]
    remade: list[Key]
    missing: list[Key]
    """Those that Pulumi may believe in, though they are gone."""
    released: list[str]
    """The namespaces that the stack lets go of, which Pulumi would otherwise delete."""
    accounts: dict[str, list[str]]
    """By namespace, the former service accounts that jobs still run as."""

    @property
    def doomed(self) -> set[Key]:
        """Those whose deletion can cost something. A LocalQueue's jobs wait for the one that takes its place."""
        return {*self.leaving, *(key for key in self.remade if key.type != LOCAL_QUEUE)}


def take_inventory(
    before: Record, unsettled: Unsettled, proposal: Proposal, facts: Facts, jobs: Collection[LiveJob]
) -> Inventory:
    """Holds the objects of the last record against those of the proposal."""
    live = facts.target.live
    had = {each.key: each for each in [*unsettled.objects, *before.objects]}
    unsure = set(had) if facts.relation == "gone" else {each.key for each in unsettled.objects}
    planned = {each.key: each for each in proposal.objects}
    released = [
        name
        for name in proposal.existing_namespaces
        if (key := Key(*NAMESPACE, "", name)) not in planned and (key in had or name in before.released)
    ]
    leaving = {
        key: declared
        for key, declared in had.items()
        if key not in planned and not declared.kept and not _is_among(key, released) and live.find(key)
    }
    generated = [
        key for key in leaving if key.kind == "ServiceAccount" and live.find(key).label(labels.SOURCE) == "teams"
    ]
    accounts = held_accounts(jobs, generated, proposal.teams)
    for key in (Key("", "ServiceAccount", namespace, name) for namespace, names in accounts.items() for name in names):
        planned[key] = leaving.pop(key)
    return Inventory(
        had=had,
        unsure=unsure,
        planned=planned,
        added=[each for key, each in planned.items() if key not in had and not _is_among(key, before.released)],
        leaving=leaving,
        remade=list(_remade(had, unsure, proposal, live)),
        missing=sorted(key for key in planned if key in unsure and facts.target.seen.uid and live.is_missing(key)),
        released=released,
        accounts=accounts,
    )


def _is_among(key: Key, namespaces: Collection[str]) -> bool:
    return key.type == NAMESPACE and key.name in namespaces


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
