"""Jobs that cannot outlive their flavor's topology. The recorder frees only those that the helper wrote."""

from collections.abc import Iterator

from gkenap.change.fit import Queues
from gkenap.change.jobs import LiveJob
from gkenap.kube import labels
from gkenap.kube.kinds import JOBSET
from gkenap.kube.topology import topology_request


def lost_topology(job: LiveJob, old: Queues, new: Queues) -> Iterator[str]:
    """Why the job could not start, or start again, once Kueue no longer places it; as the subject of a sentence."""
    if job.body.annotation(labels.HARDWARE):
        return
    for pods in job.pod_sets:
        # A JobSet's Jobs keep the scheduling gate of their first placement, which nothing would lift again.
        if job.key.type == JOBSET or topology_request(pods.template):
            had, has = (
                [name for name, quota in queues.suitable(job, pods).items() if quota.topology_name]
                for queues in (old, new)
            )
            if had and not has and had[0] in new.suitable(job, pods):
                yield f"ending Kueue's placement by topology on {had[0]}"
