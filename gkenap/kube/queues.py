"""Kueue's quotas: what ClusterQueues and Cohorts hold, and the most that a queue can have by borrowing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from gkenap.kube import labels
from gkenap.kube.fields import Json, mapping, mappings_at, strings, text
from gkenap.kube.objects import KubeObject
from gkenap.kube.resources import Resources

_COHORT_FIELDS = ("cohortName", "cohort", "parentName", "parent")


@dataclass(frozen=True)
class StandingNodes:
    """The nodes of one pool that are there without any job asking for them."""

    labels: dict[str, str]
    taints: dict[str, str]


@dataclass(frozen=True)
class Quota:
    """What one ClusterQueue has of one flavor. Its resources are those of the flavor's resource group."""

    guaranteed: Resources
    maximum: Resources
    """With everything borrowed that may be."""
    node_labels: dict[str, str] = field(default_factory=dict)
    node_taints: list[dict[str, str]] = field(default_factory=list)
    tolerations: list[Json] = field(default_factory=list)
    """These three are the ResourceFlavor's. The Profile stores them only for the user's own flavors."""
    nearby: list[Resources] = field(default_factory=list)
    """For a queue that avoids borrowing: the most within each cohort above it, the nearest first, short of the root."""

    topology_name: str = ""
    """The ResourceFlavor's `topologyName`."""
    only_nodes: list[StandingNodes] = field(default_factory=list)
    """If Kueue admits to it only on nodes that exist, and the stack knows them all: those that have its labels."""

    def of_flavor(self, spec: Json) -> "Quota":
        """The same amounts, with the labels, taints, tolerations and topology of a ResourceFlavor's spec."""
        node_labels = {key: str(value) for key, value in mapping(spec, "nodeLabels").items()}
        taints = [{key: text(taint, key) for key in taint} for taint in mappings_at(spec, "nodeTaints")]
        return replace(
            self,
            node_labels=node_labels,
            node_taints=taints,
            tolerations=mappings_at(spec, "tolerations"),
            topology_name=text(spec, "topologyName"),
        )

    def borrowing_distance(self, amounts: Resources) -> int:
        """How many cohorts up the queue must go to find these amounts; 0 if it need not borrow."""
        rooms = [self.guaranteed, *self.nearby]
        return next((distance for distance, room in enumerate(rooms) if amounts.fits_in(room)), len(rooms))


@dataclass(frozen=True)
class QuotaEntry:
    """One resource of one flavor, in one ClusterQueue or Cohort."""

    flavor: str
    resource: str
    nominal: int
    borrowing_limit: int | None
    lending_limit: int | None


class QuotaHolder(KubeObject):
    """The view of a ClusterQueue or a Cohort, in any of Kueue's API versions."""

    @property
    def cohort(self) -> str:
        """The cohort that it belongs to; for a Cohort, its parent. Empty if there is none."""
        return next(filter(None, (text(self, "spec", name) for name in _COHORT_FIELDS)), "")

    @property
    def avoids_borrowing(self) -> bool:
        """Whether it passes over a flavor that it would have to borrow, for a later one that is nearer to hand."""
        return text(self, "spec", "flavorFungibility", "whenCanBorrow") == "TryNextFlavor"

    @property
    def flavors(self) -> list[str]:
        groups = mappings_at(self, "spec", "resourceGroups")
        return [text(flavor, "name") for group in groups for flavor in mappings_at(group, "flavors")]

    @property
    def reserved(self) -> dict[str, Resources]:
        """What its jobs hold, by flavor, as its status last said."""
        return {
            text(flavor, "name"): Resources.read(
                {text(each, "name"): each.get("total") for each in mappings_at(flavor, "resources")}
            )
            for flavor in mappings_at(self, "status", "flavorsReservation")
        }

    @property
    def admission_checks(self) -> list[str]:
        checks = mappings_at(self, "spec", "admissionChecksStrategy", "admissionChecks")
        return [*(text(check, "name") for check in checks), *strings(self, "spec", "admissionChecks")]

    def is_checked(self, flavor: str) -> bool:
        """Whether the jobs that get this flavor wait for some admission check."""
        checks = mappings_at(self, "spec", "admissionChecksStrategy", "admissionChecks")
        by_strategy = any(flavor in (strings(check, "onFlavors") or [flavor]) for check in checks)
        return by_strategy or bool(strings(self, "spec", "admissionChecks"))

    def raw_entries(self) -> Iterator[tuple[str, Json]]:
        """Each flavor's name, with each of its resources' entries as written."""
        for group in mappings_at(self, "spec", "resourceGroups"):
            for flavor in mappings_at(group, "flavors"):
                yield from ((text(flavor, "name"), entry) for entry in mappings_at(flavor, "resources"))

    @cached_property
    def entries(self) -> dict[tuple[str, str], QuotaEntry]:
        """Its quotas, by flavor and resource. An amount that is malformed reads as absent."""
        found = {}
        for flavor, entry in self.raw_entries():
            resource = text(entry, "name")
            nominal, borrowing, lending = (
                Resources.read({resource: entry.get(name)}).get(resource)
                for name in ("nominalQuota", "borrowingLimit", "lendingLimit")
            )
            found[flavor, resource] = QuotaEntry(flavor, resource, nominal or 0, borrowing, lending)
        return found


class QueueTree:
    """A cluster's ClusterQueues, Cohorts and ResourceFlavors, with Kueue's arithmetic of lending and borrowing."""

    def __init__(self, objects: Iterable[Json]) -> None:
        self.cluster_queues: dict[str, QuotaHolder] = {}
        self.cohorts: dict[str, QuotaHolder] = {}
        self.flavor_specs: dict[str, Json] = {}
        for body in map(QuotaHolder, objects):
            if body.kind == "ResourceFlavor":
                self.flavor_specs[body.name] = mapping(body, "spec")
            elif body.kind in ("ClusterQueue", "Cohort"):
                (self.cohorts if body.kind == "Cohort" else self.cluster_queues)[body.name] = body
        self._members: dict[str, list[QuotaHolder]] = defaultdict(list)
        for holder in [*self.cluster_queues.values(), *self.cohorts.values()]:
            self._members[self._parent_name(holder)].append(holder)
        self._pooled: dict[tuple[str, tuple[str, str]], int] = {}
        self._quotas: dict[str, dict[str, Quota]] = {}

    def quotas(self, cluster_queue: str) -> dict[str, Quota]:
        """A ClusterQueue's quota by flavor, in the order in which Kueue tries them. Empty if there is no such queue."""
        if cluster_queue not in self._quotas:
            queue = self.cluster_queues.get(cluster_queue, QuotaHolder())
            found = self._quotas[cluster_queue] = {}
            for (flavor, resource), entry in queue.entries.items():
                if flavor not in found:
                    found[flavor] = Quota(Resources(), Resources()).of_flavor(self.flavor_specs.get(flavor, {}))
                found[flavor].guaranteed[resource] = entry.nominal
                found[flavor].maximum[resource] = self._most(queue, (flavor, resource))
                if queue.avoids_borrowing:
                    nearby = found[flavor].nearby
                    for distance, amount in enumerate(self._nearby(queue, (flavor, resource))):
                        nearby += [Resources()] if distance == len(nearby) else []
                        nearby[distance][resource] = amount
        return self._quotas[cluster_queue]

    def accelerator_of(self, flavor: str) -> str:
        """The accelerator that a ResourceFlavor's labels name, if any."""
        nodes = mapping(self.flavor_specs.get(flavor), "nodeLabels")
        return text(nodes, labels.ACCELERATOR) or text(nodes, labels.TPU_ACCELERATOR)

    def is_in_ring(self, holder: QuotaHolder) -> bool:
        """Whether the cohorts above the holder lead back to one of them. Kueue admits nothing below such a ring."""
        above = holder.cohort
        for _ in range(len(self.cohorts) + 1):
            above = self.cohorts[above].cohort if above in self.cohorts else ""
            if not above:
                return False
        return True

    def _parent_name(self, holder: QuotaHolder) -> str:
        return "" if self.is_in_ring(holder) else holder.cohort

    def _parent(self, holder: QuotaHolder) -> QuotaHolder | None:
        """The holder's cohort, which exists even if no object defines it."""
        name = self._parent_name(holder)
        return (self.cohorts.get(name) or QuotaHolder(kind="Cohort", metadata={"name": name})) if name else None

    def _nearby(self, holder: QuotaHolder, entry: tuple[str, str]) -> Iterator[int]:
        """What the holder finds within each cohort above it but the root, were there no borrowing limits."""
        kept = 0
        while (cohort := self._parent(holder)) and self._parent_name(cohort):
            kept += self._subtree(holder, entry) - self._lent(holder, entry)
            yield kept + self._subtree(cohort, entry)
            holder = cohort

    def _most(self, holder: QuotaHolder, entry: tuple[str, str]) -> int:
        """What the holder can use of a flavor's resource when nothing else runs."""
        own = self._subtree(holder, entry)
        if not (cohort := self._parent(holder)):
            return own
        most = own - self._lent(holder, entry) + self._most(cohort, entry)
        limit = holder.entries[entry].borrowing_limit if entry in holder.entries else None
        return most if limit is None else min(most, own + limit)

    def _subtree(self, holder: QuotaHolder, entry: tuple[str, str]) -> int:
        """The holder's own quota, and for a cohort all that its members lend it."""
        own = holder.entries[entry].nominal if entry in holder.entries else 0
        if holder.kind != "Cohort":
            return own
        if (holder.name, entry) not in self._pooled:
            self._pooled[holder.name, entry] = sum(self._lent(member, entry) for member in self._members[holder.name])
        return own + self._pooled[holder.name, entry]

    def _lent(self, holder: QuotaHolder, entry: tuple[str, str]) -> int:
        amount = self._subtree(holder, entry)
        limit = holder.entries[entry].lending_limit if entry in holder.entries else None
        return amount if limit is None else min(amount, limit)
