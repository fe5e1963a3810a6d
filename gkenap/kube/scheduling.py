"""Kubernetes' rules for selectors, node affinity, taints and tolerations."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from gkenap.kube.fields import Json, mapping, mappings_at, strings, text

_REPELLING = ("NoSchedule", "NoExecute")


class Requirement(NamedTuple):
    """One test of a label, from a label selector, a node selector or node affinity."""

    key: str
    operator: str
    values: Sequence[str] = ()

    def passes(self, value: object) -> bool:
        """Whether a label with that value passes. None is a label that is absent."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt":
                try:
                    difference = int(str(value)) - int(self.values[0])
                except (ValueError, IndexError):
                    return False
                return difference > 0 if self.operator == "Gt" else difference < 0
        return True  # The API server refuses an unknown operator, and has the better message.


def equal_to(labels: Mapping[str, Any]) -> list[Requirement]:
    """The tests of a `nodeSelector` or of `matchLabels`."""
    return [Requirement(key, "In", [str(value)]) for key, value in labels.items()]


def expressions(term: object) -> list[Requirement]:
    """The tests under `matchExpressions`."""
    tests = mappings_at(term, "matchExpressions")
    return [Requirement(text(test, "key"), text(test, "operator"), strings(test, "values")) for test in tests]


def all_pass(tests: Iterable[Requirement], labels: Mapping[str, Any], known: Container[str] | None = None) -> bool:
    """Whether the labels pass every test. Given `known` keys, a test of any other key passes."""
    return all(test.passes(labels.get(test.key)) for test in tests if known is None or test.key in known)


def selects(selector: object, labels: object, *, complete: bool = True) -> bool:
    """Whether a label selector matches. If the labels are not `complete`, a test of one that is absent passes."""
    tests, present = [*expressions(selector), *equal_to(mapping(selector, "matchLabels"))], mapping(labels)
    return all_pass(tests, present, None if complete else present)


def required_affinity(*tests: Requirement) -> Json:
    """A Pod's `affinity` that allows only the nodes which pass all these tests."""
    written = [
        {"key": key, "operator": how, **({"values": list(values)} if values else {})} for key, how, values in tests
    ]
    term = {"matchExpressions": written}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


class Taint(NamedTuple):
    """A mark on a node, or on a Kueue flavor, that keeps off the Pods which do not tolerate it."""

    key: str
    value: str
    effect: str = "NoSchedule"

    @classmethod
    def read(cls, taint: object) -> "Taint":
        return cls(text(taint, "key"), text(taint, "value"), text(taint, "effect"))

    def toleration(self) -> dict[str, str]:
        """The toleration of this taint and no other."""
        return {"key": self.key, "operator": "Equal", "value": self.value, "effect": self.effect}

    def is_tolerated(self, tolerations: Iterable[object], *, by_name: bool = False) -> bool:
        """Whether any of the tolerations covers it. With `by_name`, one that covers every key does not count."""
        return any(
            text(toleration, "key") in ((self.key,) if by_name else (self.key, ""))
            and text(toleration, "effect") in ("", self.effect)
            and (text(toleration, "operator") == "Exists" or text(toleration, "value") == self.value)
            for toleration in tolerations
        )


def repelling(taints: Iterable[Taint], tolerations: Sequence[object]) -> list[Taint]:
    """The taints that keep a Pod with these tolerations away. One that only prefers no Pods does not."""
    return [taint for taint in taints if taint.effect in _REPELLING and not taint.is_tolerated(tolerations)]
