"""A Workload: Kueue's record of one job, with what it asks for and what it was given."""

from collections import Counter
from datetime import datetime

from gkenap.kube import labels
from gkenap.kube.fields import dig, mapping, mappings_at, number, text
from gkenap.kube.objects import KubeObject
from gkenap.kube.pods import Pod, PodSet
from gkenap.kube.resources import Resources


class Workload(KubeObject):
    """The view of a Workload, in any of Kueue's API versions."""

    @property
    def job_uid(self) -> str:
        """The UID of the job that it stands for."""
        return self.label(labels.JOB_UID) or text(self.owner, "uid")

    @property
    def queue(self) -> str:
        """Its LocalQueue."""
        return text(self, "spec", "queueName")

    @property
    def priority(self) -> int:
        return number(self, "spec", "priority")

    @property
    def priority_class(self) -> str:
        return text(self, "spec", "priorityClassRef", "name") or text(self, "spec", "priorityClassName")

    @property
    def pod_sets(self) -> list[PodSet]:
        """The job's Pods as they were submitted, without the labels that Kueue adds to those of a running job."""
        return [
            PodSet(number(pods, "count", default=1), Pod(mapping(pods, "template")))
            for pods in mappings_at(self, "spec", "podSets")
        ]

    @property
    def admitted_by(self) -> str:
        """The ClusterQueue whose quota it holds; empty while it holds none."""
        return text(self, "status", "admission", "clusterQueue")

    @property
    def usage(self) -> Counter[tuple[str, str]]:
        """The quota that it holds, by flavor and resource."""
        usage: Counter[tuple[str, str]] = Counter()
        for assigned in mappings_at(self, "status", "admission", "podSetAssignments"):
            used = Resources.read(mapping(assigned, "resourceUsage"))
            for resource, flavor in mapping(assigned, "flavors").items():
                usage[str(flavor), resource] += used.get(resource, 0)
        return usage

    @property
    def holds_quota(self) -> bool:
        """Whether it has been given quota, and has not finished."""
        return self.holds("QuotaReserved") and not self.holds("Finished")

    @property
    def quota_since(self) -> datetime:
        """When it got the quota that it has."""
        return self.condition("QuotaReserved", "True").since

    @property
    def flavors(self) -> set[str]:
        """The flavors that it was given."""
        return {flavor for flavor, _ in self.usage}

    @property
    def preemptions(self) -> int:
        """How often Kueue has taken its quota for another job."""
        return self.evictions("Preempted")

    def evictions(self, reason: str) -> int:
        """How often Kueue has evicted it for that reason."""
        evictions = mappings_at(self, "status", "schedulingStats", "evictions")
        return sum(number(eviction, "count") for eviction in evictions if eviction.get("reason") == reason)

    @property
    def is_given_up(self) -> bool:
        """Whether Kueue deactivated it, after too many requeues or a rejected check. Its job just stays suspended."""
        return dig(self, "spec", "active") is False and self.condition("Evicted").reason.startswith("DeactivatedDueTo")
