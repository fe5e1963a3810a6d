"""What the autoscaler has said about a waiting Pod and its like, in their events, its log and its status ConfigMap."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from gkenap.diagnosis.evidence import AUTOSCALER_STATUS, Evidence
from gkenap.errors import Refused
from gkenap.kube import labels
from gkenap.kube.events import in_order
from gkenap.kube.fields import Json, dig, mapping, mappings_at, strings, text, when
from gkenap.kube.pods import Pod
from gkenap.sources.documents import read_documents

Step = Literal["triggered", "failed", "declined"]

_STEPS: dict[str, Step] = {"TriggeredScaleUp": "triggered", "FailedScaleUp": "failed", "NotTriggerScaleUp": "declined"}
_UNHELPABLE_UNTIL = "cloud.google.com/cluster_autoscaler_unhelpable_until"
# The autoscaler gives up on a node after 15 minutes.
_LONGEST_SCALE_UP = timedelta(minutes=20)
_LONGEST_BACKOFF = timedelta(minutes=30)
# A lasting reason is logged again about every five minutes, sometimes split over several entries.
_ONE_ROUND = timedelta(minutes=6)
# An event and the log report one failure at slightly different times.
_ONE_FAILURE = timedelta(minutes=1)


@dataclass(frozen=True)
class AutoscalerEvent:
    """One thing that the autoscaler said about a Pod, in a Kubernetes event or in its log."""

    time: datetime
    step: Step
    text: str


@dataclass(frozen=True)
class ScaleUpHistory:
    """The autoscaler's attempts, failures and refusals for one waiting Pod and the others of its controller."""

    events: list[AutoscalerEvent]
    """Everything that was said, the oldest first."""
    now: datetime
    unhelpable: bool
    """Whether the autoscaler has marked the Pod as one that no new node helps. It keeps the mark up to date."""
    flex_start: bool
    """Whether the Pod may get flex-start machines, a request for which can stay open for days."""

    @property
    def scaling_up(self) -> AutoscalerEvent | None:
        """The attempt that is still under way, if there is one."""
        last = self.events[-1] if self.events else None
        if not last or last.step != "triggered" or self.unhelpable:
            return None
        return last if self.flex_start or self.now - last.time <= _LONGEST_SCALE_UP else None

    @property
    def refusals(self) -> list[str]:
        """The reasons that the autoscaler gave in its latest round, if that came after its last attempt."""
        recent = [event for event in self._since_last_attempt if event.step == "declined"]
        return list(dict.fromkeys(event.text for event in recent if recent[-1].time - event.time < _ONE_ROUND))

    @property
    def declined(self) -> bool:
        """Whether the autoscaler has said that no new node would help."""
        return self.unhelpable or bool(self.refusals)

    @property
    def in_backoff(self) -> bool:
        return bool(self.said("backoff"))

    @property
    def failures(self) -> list[str]:
        """The failed scale-ups that still explain the wait: recent ones, or any that caused the present backoff."""
        return self._failures_within(_ONE_ROUND)

    @property
    def last_failure(self) -> list[str]:
        """The latest failed scale-up, as worded by the Pod's event and by the autoscaler's log."""
        return self._failures_within(_ONE_FAILURE)

    def _failures_within(self, span: timedelta) -> list[str]:
        failed = [event for event in self.events if event.step == "failed"]
        if self.scaling_up or not failed:
            return []
        if not self.in_backoff and self.now - failed[-1].time > _LONGEST_BACKOFF:
            return []
        return list(dict.fromkeys(one.text for one in failed if failed[-1].time - one.time < span))

    @property
    def unexplained(self) -> bool:
        """Whether the autoscaler declined for some other reason than a failed attempt."""
        return self.declined and not self.failures and not self.in_backoff

    def said(self, pattern: str) -> list[str]:
        """The refusals that match a regular expression."""
        return [refusal for refusal in self.refusals if re.search(pattern, refusal)]

    @property
    def _since_last_attempt(self) -> list[AutoscalerEvent]:
        attempts = [index for index, event in enumerate(self.events) if event.step == "triggered"]
        return self.events[attempts[-1] :] if attempts else self.events


def scale_up_history(evidence: Evidence, pod: Pod, peers: list[Pod]) -> ScaleUpHistory:
    """The history of a waiting Pod. Only some Pods of a gang get events, so those of all its `peers` count."""
    events = [
        AutoscalerEvent(event.time, _STEPS[event.reason], event.quote)
        for event in in_order(event for peer in peers for event in evidence.events_of(peer))
        if event.reason in _STEPS
    ]
    # A restarted job's Pods have the same controller as those before them.
    events = [event for event in _logged(evidence.logs, pod) if event.time >= pod.created] + events
    unhelpable = pod.annotation(_UNHELPABLE_UNTIL) == "Inf"
    rules = mappings_at(evidence.find("ComputeClass", pod.selector.get(labels.COMPUTE_CLASS, "")), "spec", "priorities")
    flex_start = pod.selector.get(labels.FLEX_START) == "true" or any(dig(r, "flexStart", "enabled") for r in rules)
    return ScaleUpHistory(sorted(events, key=lambda event: event.time), evidence.now, unhelpable, flex_start)


def _logged(entries: list[Json], pod: Pod) -> Iterator[AutoscalerEvent]:
    payloads = [mapping(entry, "jsonPayload") for entry in entries]
    # A failure names no Pod, only the decision that led to it.
    attempts = set()
    for decision in (mapping(payload, "decision") for payload in payloads):
        if any(_stands_for(sample, pod) for sample in mappings_at(decision, "scaleUp", "triggeringPods")):
            attempts.add(text(decision, "eventId"))
            groups = ", ".join(
                text(group, "mig", "name") for group in mappings_at(decision, "scaleUp", "increasedMigs")
            )
            yield AutoscalerEvent(when(decision, "decideTime"), "triggered", f"log: scale-up of {groups}")
    for payload in payloads:
        for result in mappings_at(payload, "resultInfo", "results"):
            if text(result, "eventId") in attempts and (error := mapping(result, "errorMsg")):
                yield AutoscalerEvent(when(payload, "resultInfo", "measureTime"), "failed", _line(error))
        refusal = mapping(payload, "noDecisionStatus", "noScaleUp")
        for group in mappings_at(refusal, "unhandledPodGroups"):
            if _stands_for(mapping(group, "podGroup", "samplePod"), pod):
                reasons = [mapping(refusal, "reason"), mapping(refusal, "napFailureReason")]
                reasons += mappings_at(group, "napFailureReasons")
                reasons += [mapping(skipped, "reason") for skipped in mappings_at(group, "skippedMigs")]
                for reason in filter(None, reasons):
                    yield AutoscalerEvent(when(payload, "noDecisionStatus", "measureTime"), "declined", _line(reason))


def _stands_for(sample: Json, pod: Pod) -> bool:
    """Whether a Pod in the log stands for this one. The log names one Pod for all those of a controller."""
    if text(sample, "namespace") != pod.namespace:
        return False
    controller = text(sample, "controller", "name")
    return text(sample, "name") == pod.name or (bool(controller) and controller == text(pod.owner, "name"))


def _line(reason: Json) -> str:
    parameters = ", ".join(strings(reason, "parameters"))
    return f"log: {text(reason, 'messageId')}" + (f" ({parameters})" if parameters else "")


def published_status(evidence: Evidence) -> Json:
    """The autoscaler's status, from its ConfigMap. Empty on older clusters, where that is free text."""
    content = text(evidence.find("ConfigMap", AUTOSCALER_STATUS, "kube-system"), "data", "status")
    if not content:
        return {}
    try:
        return next(map(mapping, read_documents(content.encode(errors="replace"), AUTOSCALER_STATUS)), {})
    except Refused:
        return {}


def groups_in_backoff(evidence: Evidence) -> dict[str, str]:
    """The error of each instance group that is in backoff, by the group's name."""
    return {
        text(group, "name").rpartition("/")[2]: ": ".join(
            text(group, "scaleUp", "backoffInfo", part) for part in ("errorCode", "errorMessage")
        )
        for group in mappings_at(published_status(evidence), "nodeGroups")
        if text(group, "scaleUp", "status") == "Backoff"
    }
