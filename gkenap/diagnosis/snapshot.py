"""One job or Pod, picked out of the evidence: what every rule is a function of."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from gkenap.diagnosis import pods as pod_facts
from gkenap.diagnosis.autoscaler import Story, story_of
from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.fields import condition, created, in_order, label, message, name_of, namespace_of, owner, uid_of
from gkenap.kube import labels
from gkenap.kube.durations import describe_duration
from gkenap.kube.fields import Json, mapping, mappings_at, text
from gkenap.kube.jobsets import JobSet, State
from gkenap.kube.pods import Pod
from gkenap.kube.resources import Resources
from gkenap.kube.workloads import Workload

_MOST_REPRESENTATIVES = 8


@dataclass(frozen=True)
class Snapshot:
    """With only the evidence, it stands for the cluster as a whole."""

    evidence: Evidence
    state: State | None = None
    subject: Json = field(default_factory=dict)
    """A JobSet or a Pod."""
    workload: Json = field(default_factory=dict)
    pods: list[Json] = field(default_factory=list)
    """Those of the present attempt."""
    waiting: Json = field(default_factory=dict)
    """One Pod that has no node, standing for all that ask for the same."""

    @property
    def name(self) -> str:
        return name_of(self.subject)

    @property
    def namespace(self) -> str:
        return namespace_of(self.subject)

    @property
    def jobset(self) -> Json:
        return self.subject if self.subject.get("kind") == "JobSet" else {}

    @cached_property
    def expected(self) -> int:
        return JobSet(self.jobset).expected_pods if self.jobset else 1

    @cached_property
    def jobs(self) -> list[Json]:
        return [job for job in self.evidence.all("Job") if belongs_to(job, self.jobset)]

    @cached_property
    def queue(self) -> str:
        return text(self.workload, "spec", "queueName") or label(self.subject, labels.QUEUE)

    @cached_property
    def local_queue(self) -> Json:
        return self.evidence.find("LocalQueue", self.queue, self.namespace)

    @cached_property
    def cluster_queue(self) -> Json:
        return self.evidence.find("ClusterQueue", text(self.local_queue, "spec", "clusterQueue"))

    @cached_property
    def kueue_says(self) -> str:
        """Why the job has no quota."""
        return message(condition(self.workload, "QuotaReserved", "False")) if self.state == "Queued" else ""

    @cached_property
    def eviction(self) -> Json:
        return condition(self.workload, "Evicted")

    @cached_property
    def exits(self) -> list[pod_facts.Exit]:
        # Kueue stops the Pods of a job that it takes the quota from.
        return [] if self.state in ("Queued", "Succeeded") else pod_facts.bad_exits(self.pods, self.evidence.now)

    @cached_property
    def story(self) -> Story:
        controller = owner(self.waiting)
        peers = [pod for pod in self.pods if self.waiting and owner(pod) == controller and pod_facts.awaits_node(pod)]
        return story_of(self.evidence, self.waiting, peers)

    @cached_property
    def stuck(self) -> Json:
        """The waiting Pod, once the scheduler has turned it down and unless a node is on its way."""
        refused = condition(self.waiting, "PodScheduled", "False") or self.story.remarks
        return self.waiting if self.waiting and refused and not self.story.scaling_up else {}

    @cached_property
    def untried(self) -> Json:
        """The stuck Pod, unless a scale-up for it failed: the autoscaler tries only a pool that can take it."""
        return self.stuck if self.stuck and not self.story.failures else {}

    @cached_property
    def sample(self) -> Json:
        return self.waiting or next(iter(self.pods), {})

    @cached_property
    def selector(self) -> dict[str, str]:
        return pod_facts.selector(self.sample)

    @cached_property
    def requests(self) -> Resources:
        return pod_facts.requests(self.sample)

    @property
    def class_name(self) -> str:
        return self.selector.get(labels.COMPUTE_CLASS, "")

    @cached_property
    def compute_class(self) -> Json:
        return self.evidence.find("ComputeClass", self.class_name)

    @cached_property
    def nodes(self) -> list[Json]:
        """Those that the Pods are on, if they still exist."""
        names = dict.fromkeys(pod_facts.node_of(pod) for pod in self.pods)
        return [node for name in names if (node := self.evidence.find("Node", name))]

    def events(self, body: Json, *reasons: str) -> list[Json]:
        return in_order(event for event in self.evidence.events_of(body) if text(event, "reason") in reasons)

    def ago(self, time: datetime) -> str:
        return describe_duration((self.evidence.now - time).total_seconds())


def belongs_to(body: Json, jobset: Json) -> bool:
    return (
        bool(jobset)
        and label(body, labels.JOBSET) == name_of(jobset)
        and namespace_of(body) == namespace_of(jobset)
        and label(body, labels.JOBSET_UID) in ("", uid_of(jobset))
    )


def owner_uids(subject: Json) -> list[str]:
    """Whichever of these Kueue manages, its Workload is labelled with it."""
    return list(filter(None, [uid_of(subject), text(owner(subject), "uid"), label(subject, labels.JOBSET_UID)]))


def snapshot_of(evidence: Evidence, subject: Json) -> Snapshot:
    workloads = [one for one in evidence.all("Workload") if _serves(one, subject)]
    workload = max(workloads, key=created, default={})
    if subject.get("kind") == "Pod":
        return Snapshot(evidence, _pod_state(subject), subject, workload, [subject])
    own = [pod for pod in evidence.all("Pod") if belongs_to(pod, subject)]
    state = JobSet(subject).state(Workload(workload), map(Pod, own))
    return Snapshot(
        evidence, state, subject, workload, [dict(pod) for pod in JobSet(subject).current_pods(map(Pod, own))]
    )


def distinct_waiting(pods: list[Json]) -> list[Json]:
    """One waiting Pod of each controller."""
    first: dict[str, Json] = {}
    for pod in filter(pod_facts.awaits_node, pods):
        first.setdefault(text(owner(pod), "name"), pod)
    return list(first.values())


def representatives(pods: list[Json]) -> list[Json]:
    """A few Pods, in different states, whose events are worth a request each."""
    by_state = {
        (pod_facts.phase(pod), *(text(one, "state", "waiting", "reason") for one in pod_facts.statuses(pod))): pod
        for pod in reversed(pods)
        if pod_facts.node_of(pod)
    }
    return [*distinct_waiting(pods)[:_MOST_REPRESENTATIVES], *list(by_state.values())[:_MOST_REPRESENTATIVES]]


def _serves(workload: Json, subject: Json) -> bool:
    if namespace_of(workload) != namespace_of(subject):
        return False
    if uid := label(workload, labels.JOB_UID) or text(owner(workload), "uid"):
        return uid in owner_uids(subject)
    return (owner(workload).get("kind"), owner(workload).get("name")) == (subject.get("kind"), name_of(subject))


def _pod_state(pod: Json) -> State:
    if any(text(gate, "name").startswith("kueue.x-k8s.io/") for gate in mappings_at(pod, "spec", "schedulingGates")):
        return "Queued"
    if any(mapping(status, "state", "waiting") for status in pod_facts.statuses(pod)) and pod_facts.is_live(pod):
        return "Pending"
    states: dict[str, State] = {"Running": "Running", "Succeeded": "Succeeded", "Failed": "Failed"}
    return states.get(pod_facts.phase(pod), "Pending")
