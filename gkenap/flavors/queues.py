"""A team's queue as Kueue's scheduler sees it, whether the stack generated it or the user wrote it."""

from collections.abc import Iterable, Mapping

from gkenap.catalog.versions import has_feature
from gkenap.flavors import flavors_of
from gkenap.kube.assignment import FlavorAssigner
from gkenap.kube.queues import Quota
from gkenap.kube.resources import Resources
from gkenap.profile import Profile, Queue


def covered_resources(quotas: Iterable[Resources]) -> Resources:
    """A zero for each resource of a generated queue. It has one group, so a Pod gets all from the same flavor."""
    return Resources.most(quotas).scaled(0)


def assigner_for(profile: Profile | None, quotas: Mapping[str, Quota], *, avoids_borrowing: bool) -> FlavorAssigner:
    """The assigner of a ClusterQueue, under the cluster's Kueue. Someone else's Kueue is taken to be a recent one."""
    version = profile.addons.get("kueue", "") if profile else ""
    return FlavorAssigner(quotas, has_feature("kueue", "tests_own_labels_only", version), avoids_borrowing)


def assigner_of(profile: Profile, queue: Queue) -> FlavorAssigner:
    """The assigner of one of the Profile's queues."""
    quotas = queue.quotas
    if profile.queueing == "generated":
        flavors, zeros = flavors_of(profile), covered_resources(quota.maximum for quota in quotas.values())
        quotas = {
            name: Quota(zeros + quota.guaranteed, zeros + quota.maximum).of_flavor(flavors[name].kueue_spec())
            for name, quota in quotas.items()
        }
    return assigner_for(profile, quotas, avoids_borrowing=queue.avoids_borrowing)
