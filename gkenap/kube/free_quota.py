"""Kueue's arithmetic of what a ClusterQueue can have now, with jobs running in it and around it."""

from collections import Counter
from collections.abc import Iterable

from gkenap.kube.fields import Json
from gkenap.kube.queues import QueueTree, QuotaHolder
from gkenap.kube.resources import Resources


class BusyTree(QueueTree):
    """A tree of queues, with the quota that each one's jobs hold."""

    def __init__(self, objects: Iterable[Json]) -> None:
        super().__init__(objects)
        self._held: Counter[tuple[str, str, str]] = Counter()
        for name, queue in self.cluster_queues.items():
            for flavor, amounts in queue.reserved.items():
                self.add(name, flavor, amounts)

    def add(self, cluster_queue: str, flavor: str, amounts: Resources) -> None:
        """Counts more as held, or with negative amounts less."""
        self._held.update({(cluster_queue, flavor, resource): amount for resource, amount in amounts.items()})

    def held(self, cluster_queue: str, flavor: str) -> Resources:
        """What the queue's jobs hold of a flavor."""
        return Resources({name: self._held[cluster_queue, flavor, name] for name in self._own(cluster_queue, flavor)})

    def unused(self, cluster_queue: str, flavor: str) -> Resources:
        """The part of its guarantee that its own jobs do not hold. Other queues may have borrowed it."""
        left = self._own(cluster_queue, flavor) - self.held(cluster_queue, flavor)
        return Resources({name: max(amount, 0) for name, amount in left.items()})

    def available(self, cluster_queue: str, flavor: str) -> Resources:
        """What it can have at once, borrowing included, with no job being preempted."""
        queue, names = self.cluster_queues.get(cluster_queue, QuotaHolder()), self._own(cluster_queue, flavor)
        return Resources({name: max(self._available(queue, (flavor, name)), 0) for name in names})

    def neighbours(self, cluster_queue: str, flavor: str) -> list[QuotaHolder]:
        """The other ClusterQueues with which it shares the flavor."""
        root = self._root(self.cluster_queues[cluster_queue])
        others = (queue for name, queue in self.cluster_queues.items() if name != cluster_queue)
        return [queue for queue in others if root and flavor in queue.flavors and self._root(queue) == root]

    def _own(self, cluster_queue: str, flavor: str) -> Resources:
        quota = self.quotas(cluster_queue).get(flavor)
        return quota.guaranteed if quota else Resources()

    def _root(self, holder: QuotaHolder) -> str:
        name = ""
        while cohort := self._parent(holder):
            name, holder = cohort.name, cohort
        return name

    def _available(self, holder: QuotaHolder, entry: tuple[str, str]) -> int:
        left = self._subtree(holder, entry) - self._used(holder, entry)
        if not (cohort := self._parent(holder)):
            return left
        most = max(left - self._lent(holder, entry), 0) + self._available(cohort, entry)
        limit = holder.entries[entry].borrowing_limit if entry in holder.entries else None
        return most if limit is None else min(most, left + limit)

    def _used(self, holder: QuotaHolder, entry: tuple[str, str]) -> int:
        """A queue's use; for a cohort, its members' use beyond what they keep to themselves."""
        if holder.kind != "Cohort":
            return self._held[holder.name, *entry]
        return sum(
            max(self._used(member, entry) - self._subtree(member, entry) + self._lent(member, entry), 0)
            for member in self._members[holder.name]
        )
