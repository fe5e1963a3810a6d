"""Judges what the autoscaler has said: which of its reasons explain a Pod's wait now, and the advice for each."""

from dataclasses import dataclass

from gkenap.diagnosis import pools, sizing
from gkenap.diagnosis.autoscaler import ONE_FAILURE
from gkenap.diagnosis.autoscaler_reasons import Reason, failure_reasons, refusal_reasons
from gkenap.diagnosis.autoscaler_status import cluster_refusals, group_failures, groups_in_backoff
from gkenap.diagnosis.cause import Explanation
from gkenap.diagnosis.class_health import all_suspended, priorities, setbacks
from gkenap.diagnosis.gangs import reason_for_gang
from gkenap.diagnosis.groups import is_unborn, own_groups
from gkenap.diagnosis.settings import settings_of
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.events import Event
from gkenap.kube.fields import text

# These blame the job's owner, who cannot change what a class or a static pool asks for.
_OWNERS_FAULTS = ("nap-refused", "machine-rejected", "reservation-unusable", "reservation-needed")
_ABOUT_A_RESERVATION = ("reservation-unusable", "reservation-busy")
_MOST_EVENTS = 3


@dataclass(frozen=True)
class Failure:
    """A failed attempt to add a node for the Pod. It is false if there was none."""

    lines: list[str]
    reasons: list[Reason]
    """What the lines say of the latest attempt. Empty if they use words that are not known."""

    def __bool__(self) -> bool:
        return bool(self.lines)

    @property
    def is_vague(self) -> bool:
        return all(reason.vague for reason in self.reasons)


def failure_of(s: Snapshot) -> Failure:
    """The failure that explains the wait. The Pod's own last word counts first, and else what stands elsewhere."""
    if not s.stuck:
        return Failure([], [])
    standing = _standing(s)
    own, other = _reasons(s, s.scale_ups.last_failure), _reasons(s, standing)
    telling = [one for one in own if not one.vague] or [one for one in other if not one.vague]
    return Failure(s.scale_ups.failures + standing, telling or other + own)


def _standing(s: Snapshot) -> list[str]:
    """The failures that the Pod's class and the autoscaler's status report, where they bear on this Pod."""
    history = s.scale_ups
    # When Google foresees a stockout for every priority, the Pod gets no event at all.
    if not (history.declined or history.failures or all_suspended(s.compute_class)):
        return []
    backoffs, events = groups_in_backoff(s.evidence), group_failures(s.evidence)
    return [
        *(f"Priority {index}: {condition.quote}" for index, condition in setbacks(s.compute_class)),
        *(backoffs[name] for name in own_groups(s, backoffs)),
        *(events[name].quote for name in own_groups(s, events)[-_MOST_EVENTS:] or _coinciding(s, events)),
    ]


def _coinciding(s: Snapshot, events: dict[str, Event]) -> list[str]:
    """The pool that could not be created just as the Pod's scale-up failed, where its machines are not known."""
    if not s.scale_ups.failures or sizing.candidates(s) or pools.confined(s):
        return []
    failed = max(event.time for event in s.scale_ups.events if event.step == "failed")
    found = [name for name, event in events.items() if is_unborn(name) and abs(event.time - failed) < ONE_FAILURE]
    return found if len(found) == 1 else []


def _reasons(s: Snapshot, lines: list[str]) -> list[Reason]:
    return [_as_meant(s, reason) for reason in failure_reasons().values() if reason.among(lines)] if lines else []


def _as_meant(s: Snapshot, reason: Reason) -> Reason:
    """The reason, unless it means something else for a Pod like this one."""
    known = failure_reasons()
    if reason is known["timeout"] and s.scale_ups.waits_for_stock:
        return known["request-lapsed"]
    if reason.cause in _ABOUT_A_RESERVATION and _names_no_reservation(s):
        return known["reservation-unnamed"]
    return reason


def _names_no_reservation(s: Snapshot) -> bool:
    """Whether the Pod is known to have none, by its selector, its pools or its class."""
    rules = priorities(s.compute_class)
    if labels.RESERVATION in s.selector or (s.class_name and not rules) or any("reservations" in one for one in rules):
        return False
    return all(_pool_has_no_reservation(s, name) for name in pools.named(s) if not pools.is_naps(s.evidence, name))


def _pool_has_no_reservation(s: Snapshot, name: str) -> bool:
    if affinity := text(s.evidence.pool(name), "config", "reservationAffinity", "consumeReservationType"):
        return affinity == "NO_RESERVATION"
    flavor = s.evidence.profile.flavors.get(name) if s.evidence.profile else None
    return flavor is not None and "reservation" not in flavor.capacities


def refusals_for(s: Snapshot, cause: str) -> dict[Reason, list[str]]:
    """The reasons of this cause that the autoscaler gives for not trying, each with the lines that give it."""
    lines = [*s.scale_ups.refusals, *cluster_refusals(s.evidence)] if s.untried else []
    if pools.static(s):
        # NAP looks at every Pod, but it is not where this one's node would come from.
        lines = [line for line in lines if not line.startswith("log: ") or not _is_naps(line)]
    reasons = (reason for reason in refusal_reasons().values() if reason.cause == cause) if lines else ()
    return {reason: said for reason in reasons if (said := reason.among(lines))}


def _is_naps(line: str) -> bool:
    return line.startswith(("log: no.scale.up.nap.", "log: no.scale.up.flex."))


def said_for(s: Snapshot, cause: str) -> list[str]:
    """The lines in which the autoscaler gives a refusal of this cause."""
    return [line for lines in refusals_for(s, cause).values() for line in lines]


def explained(s: Snapshot, cause: str) -> Explanation | None:
    """The explanation for a cause, if the autoscaler gives a reason for it whose words are in the tables."""
    causes = _OWNERS_FAULTS if cause == "hardware-misconfigured" else (cause,)
    failure = failure_of(s)
    found = [(reason, failure.lines) for reason in failure.reasons if reason.cause in causes]
    found += [pair for each in causes for pair in refusals_for(s, each).items()]
    for reason, lines in found:
        if reason.summary and _verdict(s, reason) == cause:
            return explain(s, reason, lines)
    return None


def _verdict(s: Snapshot, reason: Reason) -> str:
    names_a_setting = "{" in reason_for_gang(s, reason).fix
    if reason.cause in _OWNERS_FAULTS and names_a_setting and not settings_of(s).are_flags:
        return "hardware-misconfigured"
    return reason.cause


def explain(s: Snapshot, reason: Reason, lines: list[str]) -> Explanation:
    """A reason in words, with the advice for this Pod."""
    return Explanation(reason.summary, lines, settings_of(s).fill(reason_for_gang(s, reason).fix), reason.short)
