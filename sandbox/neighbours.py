"""Where the Pods that have a node let another one go: required affinity, anti-affinity and spread."""

from collections import Counter
from collections.abc import Iterable

from sandbox.api import Json, dig
from sandbox.fit import Room, matches


class Neighbours:
    """The scheduler's verdicts for one Pod, given what is in the rooms now."""

    def __init__(self, pod: Json, rooms: Iterable[Room]) -> None:
        rooms = list(rooms)
        placed = [(other, room.labels) for room in rooms for other in room.pods]
        wanted = _terms(pod, "podAffinity")
        self._wanted_keys = [term["topologyKey"] for term in wanted]
        self._wanted = {
            (key, labels[key])
            for other, labels in placed
            if wanted and all(_selects(term, pod, other) for term in wanted)
            for key in self._wanted_keys
            if key in labels
        }
        # The first Pod of a group that is drawn to itself may go anywhere.
        self._is_first = not self._wanted and all(_selects(term, pod, pod) for term in wanted)
        self._shunned = {
            (term["topologyKey"], labels[term["topologyKey"]])
            for other, labels in placed
            for one, another in ((pod, other), (other, pod))
            for term in _terms(one, "podAntiAffinity")
            if term["topologyKey"] in labels and _selects(term, one, another)
        }
        self._spreads = [
            (rule, _tally(rule, pod, rooms), _selects(rule, pod, pod))
            for rule in pod["spec"].get("topologySpreadConstraints", ())
            if rule["whenUnsatisfiable"] == "DoNotSchedule"
        ]

    def objection(self, labels: dict[str, str]) -> str:
        """The scheduler's reason to keep the Pod off a node with these labels, or an empty string."""
        for rule, tally, counts_itself in self._spreads:
            if (domain := labels.get(rule["topologyKey"])) is None:
                return "node(s) didn't match pod topology spread constraints (missing required label)"
            counts = {domain: 0} | tally
            least = min(counts.values()) if len(counts) >= rule.get("minDomains", 1) else 0
            if counts[domain] + counts_itself - least > rule["maxSkew"]:
                return "node(s) didn't match pod topology spread constraints"
        if not all(
            key in labels and (self._is_first or (key, labels[key]) in self._wanted) for key in self._wanted_keys
        ):
            return "node(s) didn't match pod affinity rules"
        if any(labels.get(key) == value for key, value in self._shunned):
            return "node(s) didn't match pod anti-affinity rules"
        return ""


def _terms(pod: Json, kind: str) -> list[Json]:
    terms: list[Json] = dig(pod, f"spec.affinity.{kind}.requiredDuringSchedulingIgnoredDuringExecution", [])
    return terms


def _selects(term: Json, owner: Json, other: Json) -> bool:
    """Whether a term of `owner` means `other`. Any namespace selector is taken to select every namespace."""
    namespaces = term.get("namespaces") or [dig(owner, "metadata.namespace")]
    selector, labels = term.get("labelSelector"), dig(other, "metadata.labels", {})
    return (
        selector is not None
        and ("namespaceSelector" in term or dig(other, "metadata.namespace") in namespaces)
        and selector.get("matchLabels", {}).items() <= labels.items()
        and matches(selector.get("matchExpressions", ()), labels)
    )


def _tally(rule: Json, pod: Json, rooms: list[Room]) -> dict[str, int]:
    """How many Pods that the constraint counts are in each domain that the Pod could select."""
    tally = Counter[str]()
    for room in rooms:
        if rule["topologyKey"] in room.labels and room.is_selected(pod["spec"]):
            tally[room.labels[rule["topologyKey"]]] += sum(_selects(rule, pod, other) for other in room.pods)
    return dict(tally)
