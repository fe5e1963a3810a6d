"""Which flavors Kueue gives to a job when nothing else runs, or why it would never admit it.

This follows Kueue's flavor assigner. It leaves out partial admission, and where in a topology the Pods would go.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from gkenap.kube.pods import Pod, PodSet
from gkenap.kube.queues import Quota
from gkenap.kube.resources import Resources
from gkenap.kube.scheduling import Taint, repelling
from gkenap.kube.topology import topology_request


@dataclass(frozen=True)
class Shortfall:
    """The resource that a queue has too little of, in the flavor that comes closest to holding the Pods."""

    resource: str
    flavor: str = ""
    """Empty if the queue has no flavor with that resource whose labels and taints suit the Pods."""
    most: int = 0
    is_elsewhere: bool = False
    """Whether another flavor has more of it. One group's resources must all come from the same flavor."""


@dataclass(frozen=True)
class Assignment:
    """Kueue's verdict on a job in an idle cluster."""

    flavors: list[str] = field(default_factory=list)
    """For each set of Pods in turn, one flavor from each resource group that it draws on."""
    shortfall: Shortfall | None = None
    """Set if the job would never be admitted."""


@dataclass(frozen=True)
class FlavorAssigner:
    """One ClusterQueue, as Kueue's scheduler sees it."""

    quotas: Mapping[str, Quota]
    """By flavor, in the queue's order."""
    tests_own_labels_only: bool = True
    """Whether a flavor is held only to a Pod's tests of its own labels. Older releases use all labels of its group."""
    avoids_borrowing: bool = False
    """Whether the flavor that is borrowed from nearest, or not at all, goes before the first that fits."""

    def suitable(self, pod: Pod) -> dict[str, Quota]:
        """The flavors whose labels and taints allow the Pod, whatever their quota."""
        # Beside topology-aware flavors, the others take the Pods that do not ask to be placed, and only those.
        is_mixed = len({bool(quota.topology_name) for quota in self.quotas.values()}) > 1
        asks = bool(topology_request(pod))
        return {
            name: quota
            for name, quota in self.quotas.items()
            if pod.may_run_on(quota.node_labels, self._tested_labels(quota))
            and not repelling(map(Taint.read, quota.node_taints), [*pod.tolerations, *quota.tolerations])
            and (not is_mixed or bool(quota.topology_name) == asks)
        }

    def assign(self, pod_sets: Iterable[PodSet], without: Collection[str] = ()) -> Assignment:
        """Gives each set of Pods, for each resource group, the first suitable flavor that holds all that it asks."""
        covered = {resource for quota in self.quotas.values() for resource in quota.maximum}
        taken: dict[str, Resources] = defaultdict(Resources)
        flavors = []
        for pods in pod_sets:
            unassigned = pods.request.replaced({"pods": 1} if "pods" in covered else {})
            suitable = {name: quota for name, quota in self.suitable(pods.template).items() if name not in without}
            while unassigned:
                # A device is asked about first, since its lack says the most.
                resource = unassigned.scarcest_in({})
                group = {name: quota for name, quota in suitable.items() if resource in quota.maximum}
                if not group:
                    return Assignment(shortfall=Shortfall(resource))
                request = unassigned.only(next(iter(group.values())).maximum)
                total = request.scaled(pods.count)
                fitting = [name for name, quota in group.items() if total.fits_in(quota.maximum - taken[name])]
                if not fitting:
                    return Assignment(shortfall=_closest(request, group, taken))
                if self.avoids_borrowing:
                    distances = {name: group[name].borrowing_distance(total + taken[name]) for name in fitting}
                    fitting.sort(key=distances.__getitem__)
                flavors.append(fitting[0])
                taken[flavors[-1]] += total
                unassigned = unassigned.only(unassigned.keys() - request.keys())
        return Assignment(flavors)

    def _tested_labels(self, quota: Quota) -> set[str]:
        if self.tests_own_labels_only:
            return set(quota.node_labels)
        group = [other for other in self.quotas.values() if other.maximum.keys() == quota.maximum.keys()]
        return {key for other in group for key in other.node_labels}


def _closest(request: Resources, group: Mapping[str, Quota], taken: Mapping[str, Resources]) -> Shortfall:
    rooms = {name: quota.maximum - taken[name] for name, quota in group.items()}
    first = request.scarcest_in({})
    flavor = max(rooms, key=lambda name: (request.count_in(rooms[name]), rooms[name].get(first, 0)))
    resource = request.scarcest_in(rooms[flavor])
    most = group[flavor].maximum.get(resource, 0)
    return Shortfall(resource, flavor, most, any(quota.maximum.get(resource, 0) > most for quota in group.values()))
