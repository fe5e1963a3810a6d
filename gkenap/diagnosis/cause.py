"""A cause, the rule that recognises it, and what the rule reports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from gkenap.diagnosis.snapshot import Snapshot

Kind = Literal["fault", "wait", "fine", "note"]
"""Someone must act; it may clear by itself; nothing is wrong; or worth knowing, but never the verdict."""
Actor = Literal["job owner", "platform admin", "project admin", "you", "nobody"]


@dataclass(frozen=True)
class Found:
    summary: str
    evidence: Sequence[str] = ()
    fix: str = ""
    short: str = ""
    """For `list` and `wait`, if the cause's name says too little. It holds nothing that changes by the second."""


Rule = Callable[[Snapshot], Found | None]


@dataclass(frozen=True)
class Finding:
    cause: str
    layer: str
    kind: Kind
    who: Actor
    summary: str
    evidence: list[str]
    fix: str
    short: str


@dataclass(frozen=True)
class Cause:
    name: str
    layer: str
    kind: Kind
    who: Actor
    meaning: str
    rule: Rule

    def check(self, snapshot: Snapshot) -> Finding | None:
        if not (found := self.rule(snapshot)):
            return None
        evidence = list(dict.fromkeys(filter(None, found.evidence)))
        short = found.short or self.name.replace("-", " ")
        return Finding(self.name, self.layer, self.kind, self.who, found.summary, evidence, found.fix, short)


def cause(layer: str, kind: Kind, who: Actor) -> Callable[[Rule], Cause]:
    """Makes a Cause of a rule, under the rule's name. It takes effect once it is in its module's RANKING.

    The rule's docstring is the cause's meaning in docs/troubleshooting.md.
    """

    def of_rule(rule: Rule) -> Cause:
        meaning = " ".join((rule.__doc__ or "").split())
        return Cause(rule.__name__.replace("_", "-"), layer, kind, who, meaning, rule)

    return of_rule
