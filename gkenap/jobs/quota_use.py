"""What is taken of each flavor at the moment of a submit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from gkenap.cluster.jobsets import queues_and_jobs
from gkenap.cluster.session import Session
from gkenap.flavors.queues import assigner_of
from gkenap.jobs.rivals import rivals
from gkenap.jobs.spec import Job
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.jobsets import JobSet
from gkenap.kube.kinds import CLUSTER_QUEUE, JOBSET, WORKLOAD
from gkenap.kube.queues import QuotaHolder
from gkenap.kube.resources import Resources
from gkenap.kube.waits import is_in_line
from gkenap.kube.workloads import Workload
from gkenap.profile import Profile, Queue, Team


def read_quota_use(session: Session, team: Team, job: Job) -> "QuotaUse":
    """What is taken now, as it concerns that job of the team."""
    return QuotaUse(session.profile, team, job, queues_and_jobs(session.api, team.namespace))


class QuotaUse:
    """What a new job's rivals hold of each flavor, or are about to.

    A ClusterQueue's status is a second or so behind, in which a script submits its next job. So it counts only for
    the other teams, and the job's own team is counted by its JobSets and Workloads.
    """

    def __init__(self, profile: Profile, team: Team, job: Job, objects: Sequence[Json]) -> None:
        self._profile = profile
        self._held: dict[str, dict[str, Resources]] = defaultdict(lambda: defaultdict(Resources))
        queues, jobsets, workloads = (
            [each for each in objects if each["kind"] == kind] for _, kind in (CLUSTER_QUEUE, JOBSET, WORKLOAD)
        )
        own = {queue.cluster_queue for queue in team.queues}
        self._count_statuses(queue for queue in map(QuotaHolder, queues) if queue.name not in own)
        live = {each.uid: each for each in rivals(job, [*map(JobSet, jobsets)])}
        judged = [each for each in map(Workload, workloads) if each.queue != labels.HELD_QUEUE and not is_in_line(each)]
        self._count_admitted(each for each in judged if each.job_uid in live or each.owner.get("kind") != JOBSET[1])
        coming = live.keys() - {each.job_uid for each in judged}
        self._count_coming(team, [each for uid, each in live.items() if uid in coming])

    def left(self, quota: Resources, flavor: str, queue: Queue | None = None) -> Resources:
        """What remains of a quota beside the jobs of one queue, or of all."""
        held = self._held[flavor]
        return quota - (held[queue.cluster_queue] if queue else sum(held.values(), Resources())).only(quota)

    def admits(self, amounts: Resources, flavor: str, queue: Queue) -> bool:
        """Whether the amounts fit in free quota, or in the queue's guarantee, which Kueue takes back from borrowers."""
        quota = queue.quotas[flavor]
        in_cluster = self.left(self._profile.flavors[flavor].quota, flavor)
        free = Resources.least([self.left(quota.maximum, flavor, queue), in_cluster])
        return any(amounts.only(room).fits_in(room) for room in (free, self.left(quota.guaranteed, flavor, queue)))

    def _count_statuses(self, cluster_queues: Iterable[QuotaHolder]) -> None:
        for queue in cluster_queues:
            for flavor, amounts in queue.reserved.items():
                self._held[flavor][queue.name] = amounts

    def _count_admitted(self, workloads: Iterable[Workload]) -> None:
        for workload in (each for each in workloads if each.holds_quota):
            for (flavor, resource), amount in workload.usage.items():
                self._held[flavor][workload.admitted_by] += {resource: amount}

    def _count_coming(self, team: Team, jobsets: Sequence[JobSet]) -> None:
        """Counts the waiting jobs that have room, since Kueue admits those next. One that has none is passed over."""
        for queue in team.queues:
            assigner = assigner_of(self._profile, queue)
            for jobset in (each for each in jobsets if each.queue == queue.name):
                pod_sets = jobset.pod_sets
                amounts = sum((pods.request.charged(pods.count) for pods in pod_sets), Resources())
                flavors = assigner.assign(pod_sets).flavors
                if len(set(flavors)) == 1 and self.admits(amounts, flavors[0], queue):
                    self._held[flavors[0]][queue.cluster_queue] += amounts
