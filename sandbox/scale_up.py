"""One pass of the autoscaler over the Pods that wait for a node."""

import secrets
from collections import Counter
from dataclasses import dataclass, field, replace

from sandbox import classes, steering
from sandbox import labels as gke
from sandbox.api import Json
from sandbox.fit import Room
from sandbox.fleet import Fleet, Node
from sandbox.neighbours import Neighbours
from sandbox.pools import Cluster, Pool
from sandbox.refusal import Refusal


@dataclass(frozen=True)
class Cause:
    """One way for Compute Engine to fail, in the words of each place that reports it."""

    event: str
    error_code: str
    class_reason: str
    request_reason: str


CAUSES = {
    "stockout": Cause("GCE out of resources", "RESOURCE_POOL_EXHAUSTED", "OutOfResources", "ResourcePoolExhausted"),
    "quota": Cause("GCE quota exceeded", "QUOTA_EXCEEDED", "QuotaExceeded", "QuotaExceeded"),
    "addresses": Cause("IP space exhausted", "IP_SPACE_EXHAUSTED", "IpSpaceExhausted", "IPSpaceExhausted"),
    "reservation": Cause(
        "Reservation capacity exceeded",
        "RESERVATION_CAPACITY_EXCEEDED",
        "ReservationCapacityExceeded",
        "ResourcePoolExhausted",
    ),
}


@dataclass(frozen=True)
class Outage:
    cause: Cause
    machine_type: str | None
    capacity: str | None

    def hits(self, pool: Pool) -> bool:
        return self.machine_type in (None, pool.machine.name) and self.capacity in (None, pool.capacity)


@dataclass
class Outcome:
    """What came of a search for a pool: the failed tries, and then either a place or a refusal."""

    failures: list[tuple[Pool, str, Cause]] = field(default_factory=list)
    place: tuple[Pool, str] | None = None
    refusal: str = ""


class ScaleUp:
    def __init__(
        self, cluster: Cluster, fleet: Fleet, pods: list[Json], compute_classes: list[Json], outages: list[Outage]
    ) -> None:
        self.cluster = cluster
        self.fleet = fleet
        self.rooms = fleet.rooms(pods)
        self._classes = {each["metadata"]["name"]: each for each in compute_classes}
        self._outages = outages
        self._first_rooms = list(self.rooms.values())

    def seat(self, pod: Json, needs: Counter[str]) -> bool:
        """Counts the Pod against a node that has room, which the scheduler will find by itself."""
        neighbours = Neighbours(pod, self.rooms.values())
        for room in self.rooms.values():
            if not room.objection(pod["spec"], needs) and not neighbours.objection(room.labels):
                room.take(pod, needs)
                return True
        return False

    def options(self, spec: Json) -> tuple[list[Pool], str]:
        """The pools to try, best first, and NAP's reason if it has none to offer."""
        existing, refusal = self.existing(), ""
        # Each NVLink domain has a name of its own, so it is not among the pools that NAP would propose again.
        pools = [pool for pool in existing if pool.auto and _is_domain(pool)]
        taken = {pool.name for pool in (*existing, *self.cluster.pools)}
        for wish in steering.wishes(spec):
            try:
                if gke.COMPUTE_CLASS in wish:
                    found = classes.pools_for(spec, wish, self._classes.get(wish[gke.COMPUTE_CLASS], {}), self.cluster)
                else:
                    pools += [pool for pool in existing if not pool.auto or gke.POOL in wish]
                    found = steering.pools_for(spec, wish, self.cluster)
                if (group := wish.get(gke.PLACEMENT_GROUP)) in taken:
                    pools += [pool for pool in existing if pool.name == group]
                    raise Refusal("nap.pod.compact.placement.node.group.already.exists", group)
                pools += found
            except Refusal as error:
                refusal = str(error)
        return pools, refusal

    def existing(self) -> list[Pool]:
        """The pools that the autoscaler manages."""
        made = {node.pool.name: node.pool for node in self.fleet.all() if node.pool.auto}
        return [pool for pool in self.cluster.pools if pool.autoscaled] + list(made.values())

    def search(self, pod: Json, needs: Counter[str], pools: list[Pool], refusal: str, pods: int = 1) -> Outcome:
        """The first of the pools that can grow by enough nodes for `pods` such Pods."""
        outcome, objection = Outcome(), ""
        for pool in pools:
            if pool.auto and pool.hosts > 1 and gke.PLACEMENT_GROUP not in pool.labels and not self.fleet.members(pool):
                pool = replace(pool, name=f"{pool.name[:-4]}{secrets.token_hex(2)}")  # each slice is a pool
            zone, why_not = self.check(pod, needs, pool, pods)
            if why_not:
                # A limit says more than the misfit of some other machine does.
                objection = objection if objection.startswith("exceeded") else why_not
            elif outage := next((outage for outage in self._outages if outage.hits(pool)), None):
                outcome.failures.append((pool, zone, outage.cause))
            else:
                outcome.place = pool, zone
                return outcome
        scarce = outcome.failures or objection.startswith(("exceeded", "Insufficient"))
        kind = "resources.exceeded" if scarce else "failing.predicates"
        outcome.refusal = refusal or str(Refusal(f"nap.pod.zonal.{kind}", "backoff" if outcome.failures else objection))
        return outcome

    def check(self, pod: Json, needs: Counter[str], pool: Pool, pods: int = 1) -> tuple[str, str]:
        """A zone in which the pool can grow for the Pod, or else the reason that it cannot."""
        members, objection = self.fleet.members(pool), ""
        for zone in self._emptiest_first(pool):
            room = self.fleet.empty_room(pool, zone)
            objection = room.objection(pod["spec"], needs) or Neighbours(pod, self.rooms.values()).objection(
                room.labels
            )
            if not objection:
                count = max(nodes_for(pods, needs, room, replace(pool, hosts=1)), self.step(pool))
                if len(members) + count > (pool.hosts if pool.hosts > 1 else pool.maximum):
                    return "", "max node group size reached"
                if over := self.fleet.exceeded(self.cluster.limits, pool, count):
                    return "", f'exceeded quota: "cluster-wide", resources: {", ".join(over)}'
                return zone, ""
        return "", objection

    def step(self, pool: Pool) -> int:
        """The fewest nodes by which the pool grows. An NVLink domain can be topped up, and a TPU slice cannot."""
        return max(1, pool.hosts - len(self.fleet.members(pool))) if _is_domain(pool) else pool.hosts

    def grow(self, pool: Pool, zone: str, count: int) -> list[Node]:
        nodes = [self.fleet.add(self.cluster.name, pool, zone) for _ in range(count)]
        self.rooms |= {node.name: self.fleet.room(node) for node in nodes}
        return nodes

    def grow_for(self, pod: Json, needs: Counter[str], pool: Pool, zone: str) -> None:
        """Adds the nodes that the Pod would need in this zone, though not always there.

        The autoscaler counts nodes as if all went to one zone. It then shares them out over each zone that could take
        one of the Pods by itself. So a gang that is drawn to itself gets nodes that it cannot use, and more later.
        """
        alone = Neighbours(pod, self._first_rooms)
        rooms = {each: self.fleet.empty_room(pool, each) for each in self._emptiest_first(pool)}
        fitting = (
            z
            for z, room in rooms.items()
            if not room.objection(pod["spec"], needs) and not alone.objection(room.labels)
        )
        for node in self.grow(pool, next(fitting, zone), self.step(pool)):
            self.rooms[node.name].labels = self.rooms[node.name].labels | {gke.ZONE: zone}
        self.seat(pod, needs)

    def _emptiest_first(self, pool: Pool) -> list[str]:
        sizes = Counter(node.zone for node in self.fleet.members(pool))
        return sorted(pool.zones, key=lambda zone: sizes[zone])


def _is_domain(pool: Pool) -> bool:
    return pool.hosts > 1 and not pool.machine.is_tpu


def nodes_for(pods: int, needs: Counter[str], room: Room, pool: Pool) -> int:
    per_node = min(1 if name.startswith("port:") else room.free[name] // each for name, each in needs.items() if each)
    return max(pool.hosts, -(-pods // per_node))
