"""What a ComputeClass's conditions say, and which of its priorities they leave usable."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from gkenap.catalog.versions import first_with, has_feature
from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.settings import settings_of_class
from gkenap.kube import labels
from gkenap.kube.fields import Json, mappings_at, strings, text
from gkenap.kube.objects import Condition, KubeObject

_MISCONFIGURED = ("CrdMisconfigured", "RuleMisconfigured", "NodepoolMisconfigured")
_CANNOT_GROW = "NapDisabledAndNoMatchingNodegroups"


class Flaw(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One way for a class to be misconfigured, from class_conditions.yaml."""

    reasons: tuple[str, ...]
    spoils: Literal["nothing", "a pool", "a priority", "new pools"]
    """What cannot give a node while it lasts. With `new pools`, only the priorities that name pools can."""
    fix: str = ""
    """A name in braces is filled in by `Settings`. Empty if there is nothing to mend."""


_UNLISTED = Flaw((), "a priority", "Correct what the message names, in {priorities}.")


@cache
def flaws() -> Mapping[str, Flaw]:
    """The flaws, by the reason that a condition gives."""
    listed = msgspec.yaml.decode(Path(__file__).with_name("class_conditions.yaml").read_bytes(), type=list[Flaw])
    return {reason: flaw for flaw in listed for reason in flaw.reasons}


def _flaw(condition: Condition) -> Flaw:
    return flaws().get(condition.reason, _UNLISTED)


def priorities(compute_class: KubeObject) -> list[Json]:
    """The rules of a ComputeClass, in their order."""
    return mappings_at(compute_class, "spec", "priorities")


def is_fixed(compute_class: KubeObject) -> bool:
    """Whether it is the stack's class for pools of fixed size, which lists no priorities."""
    return bool(compute_class.label(labels.OWNER)) and not priorities(compute_class)


def priority_conditions(compute_class: KubeObject, *types: str) -> Iterator[tuple[str, Condition]]:
    """Each condition of these types that holds, with its priority's index."""
    for status in mappings_at(compute_class, "status", "priorityStatuses"):
        for one in map(Condition, mappings_at(status, "conditions")):
            if one.status == "True" and one.type in types:
                yield text(status, "identifier"), one


def setbacks(compute_class: KubeObject) -> Iterator[tuple[str, Condition]]:
    """Each condition by which GKE holds back all or part of a priority after a failure, with the priority's index."""
    return priority_conditions(compute_class, "ProvisioningSuspended", "ProvisioningConstrained")


def misconfigurations(compute_class: KubeObject) -> Iterator[tuple[str, Condition]]:
    """Each condition by which GKE calls a priority misconfigured, with the priority's index."""
    return priority_conditions(compute_class, *_MISCONFIGURED)


def all_suspended(compute_class: KubeObject) -> bool:
    """Whether GKE has given up on every priority for now."""
    suspended = dict(priority_conditions(compute_class, "ProvisioningSuspended"))
    return bool(suspended) and all(str(index) in suspended for index in range(len(priorities(compute_class))))


def health_problems(compute_class: KubeObject) -> list[Condition]:
    """The conditions that show a class to be unhealthy."""
    found = [one for kind in _MISCONFIGURED if (one := compute_class.condition(kind, "True"))]
    found += [one for _, one in misconfigurations(compute_class)]
    # With NAP off, GKE says this of every class that cannot grow.
    if is_fixed(compute_class) and found and all(one.reason == _CANNOT_GROW for one in found):
        return []
    unhealthy = compute_class.condition("Health", "False")
    return [one for one in found if _flaw(one).fix] or ([unhealthy] if unhealthy else [])


def all_spoilt(compute_class: KubeObject) -> bool:
    """Whether its problems leave no priority that could give a node. GKE itself goes on using an unhealthy class."""
    problems = health_problems(compute_class)
    marked = {index for index, one in misconfigurations(compute_class) if _flaw(one).spoils != "nothing"}
    rules = priorities(compute_class)
    return bool(problems) and all(
        str(index) in marked or _spoilt(rule, rules, problems) for index, rule in enumerate(rules)
    )


def _spoilt(rule: Json, rules: list[Json], problems: list[Condition]) -> bool:
    """Whether the class's own conditions are about this rule. They give no index, but most name a pool or a machine."""
    pools = strings(rule, "nodepools")
    kinds = ("a pool",) if pools else ("a priority", "new pools")
    relevant = [one for one in problems if _flaw(one).spoils in kinds or _flaw(one) is _UNLISTED]
    alike = [other for other in rules if bool(strings(other, "nodepools")) == bool(pools)]
    if any(_flaw(one).spoils == "new pools" for one in relevant) or (relevant and len(alike) == 1 and len(pools) < 2):
        return True
    words = set(re.findall(r"[\w-]+", " ".join(one.message for one in relevant)))
    if pools:
        return words.issuperset(pools)
    unusable = any(one.reason.startswith(("Machine", "UnavailableMachine")) for one in relevant)
    return unusable and (text(rule, "machineType") or text(rule, "machineFamily")) in words


def health_fix(evidence: Evidence, compute_class: KubeObject) -> str:
    """The advice for an unhealthy class, by the first reason that GKE gives."""
    problems = health_problems(compute_class)
    about_gpus = any("gpu" in problem.quote.lower() for problem in problems)
    if about_gpus and not has_feature("gke", "class_gpu_fix", evidence.version):
        needed = first_with("gke", "class_gpu_fix")
        return f"Upgrade the cluster to {needed} or later, which mends faults in the GPU fields."
    return settings_of_class(evidence, compute_class.name).fill(_flaw(problems[0]).fix or _UNLISTED.fix)
