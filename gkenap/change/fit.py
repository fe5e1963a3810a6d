"""Whether a live job could start on an idle cluster: asked before and after an edit, to see what it takes away."""

from collections import defaultdict
from collections.abc import Collection

from gkenap.change.jobs import LiveJob
from gkenap.flavors import flavors_of
from gkenap.flavors.queues import assigner_for
from gkenap.kube import labels
from gkenap.kube.assignment import FlavorAssigner
from gkenap.kube.fields import Json, dig, text
from gkenap.kube.kinds import LOCAL_QUEUE
from gkenap.kube.objects import Key, key_of
from gkenap.kube.pods import PodSet
from gkenap.kube.queues import QueueTree, Quota
from gkenap.kube.resources import Resources, describe_amount
from gkenap.kube.scheduling import selects
from gkenap.profile import Profile


class Queues(QueueTree):
    """A cluster's Kueue objects, as they are or as they will be, and the Profile that goes with them."""

    def __init__(self, objects: Collection[Json], profile: Profile | None) -> None:
        super().__init__(objects)
        self.profile = profile
        self.flavors = flavors_of(profile) if profile else {}
        self.objects = {key_of(body): body for body in objects}
        self._targets = {key_of(body): text(body, "spec", "clusterQueue") for body in objects}

    def cluster_queue(self, job: LiveJob) -> str:
        """The ClusterQueue that would take the job; empty if none would."""
        name = self._targets.get(Key(*LOCAL_QUEUE, job.key.namespace, job.queue), "")
        admits = dig(self.cluster_queues.get(name), "spec", "namespaceSelector")
        known = {labels.NAMESPACE_NAME: job.key.namespace}
        return name if admits is not None and selects(admits, known, complete=False) else ""

    def assigner(self, job: LiveJob) -> FlavorAssigner:
        """The job's ClusterQueue as Kueue's scheduler sees it."""
        name = self.cluster_queue(job)
        avoids_borrowing = bool(name) and self.cluster_queues[name].avoids_borrowing
        return assigner_for(self.profile, self.quotas(name), avoids_borrowing=avoids_borrowing)

    def suitable(self, job: LiveJob, pods: PodSet) -> dict[str, Quota]:
        """The flavors of the job's queue that Kueue may give to these Pods."""
        return self.assigner(job).suitable(pods.template)


def queue_obstacle(job: LiveJob, queues: Queues) -> str:
    """Why Kueue would never admit the job, as the subject of a sentence; empty if it could."""
    if not job.queue:
        return ""
    if not (name := queues.cluster_queue(job)):
        return f"leaving the queue {job.key.namespace}/{job.queue} with no ClusterQueue"
    if not (short := queues.assigner(job).assign(job.pod_sets).shortfall):
        return ""
    if not short.flavor:
        return f"taking their flavor out of ClusterQueue {name}"
    return f"lowering the quota of ClusterQueue {name} to {describe_amount(short.resource, short.most)}"


def hardware_obstacle(job: LiveJob, queues: Queues) -> str:
    """Why the job would never get its machines, as the subject of a sentence; empty if it could."""
    # The Pods that have the same choice of flavors are counted together.
    asked: dict[tuple[str, ...], Resources] = defaultdict(Resources)
    for pods in job.pod_sets:
        if not (flavors := tuple(hosts(job, pods, queues))):
            return f"removing or changing {_hardware(pods)}"
        asked[flavors] += pods.request.charged(pods.count)
    for flavors, total in asked.items():
        quotas = [queues.flavors[flavor].quota for flavor in flavors]
        if not any(total.only(quota).fits_in(quota) for quota in quotas):
            short = total.only(quotas[0]).scarcest_in(quotas[0])
            return f"lowering the limit of {flavors[0]} to {describe_amount(short, quotas[0][short])}"
    return ""


def hosts(job: LiveJob, pods: PodSet, queues: Queues) -> list[str]:
    """The Profile's flavors whose machines can run these Pods."""
    is_charged = queues.profile and queues.profile.queueing == "generated" and job.queue
    charged = queues.quotas(queues.cluster_queue(job)) if is_charged else queues.flavors
    return [name for name, flavor in queues.flavors.items() if name in charged and flavor.can_host(pods)]


def _hardware(pods: PodSet) -> str:
    wanted = pods.template.selector
    names = {labels.COMPUTE_CLASS: "the class {}", labels.NODE_POOL: "the pool {}", labels.INSTANCE_TYPE: "{}"}
    return next((words.format(wanted[key]) for key, words in names.items() if key in wanted), "their hardware")
