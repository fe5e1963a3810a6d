"""The machines that exist: their Node objects, and the room that is left on them."""

import itertools
import secrets
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from sandbox import devices
from sandbox import labels as gke
from sandbox.api import Api, Json, condition, dig, now
from sandbox.drivers import DRA, Drivers
from sandbox.fit import Room, requests
from sandbox.network import KUBELET_PORT
from sandbox.placement import topology_labels
from sandbox.pools import SHUTDOWN_ANNOTATION, Pool

VERSION = "1.35.3-gke.1389000"
_SLICES = f"{DRA}/resourceslices"


@dataclass
class Node:
    name: str
    pool: Pool
    zone: str
    by_hand: bool = False
    needed_at: float = field(default_factory=time.monotonic)
    closed_at: float | None = None
    unneeded: bool = False
    claimable: Counter[str] = field(default_factory=Counter)  # as its ResourceSlices have it
    networks: Counter[str] = field(default_factory=Counter)  # as its status has it


def is_live(pod: Json) -> bool:
    return dig(pod, "status.phase") not in ("Succeeded", "Failed")


def is_daemon(pod: Json) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in dig(pod, "metadata.ownerReferences", ()))


class Fleet:
    def __init__(self, api: Api, on_change: Callable[[], None]) -> None:
        self.nodes: dict[str, Node] = {}
        self.pods = api.watch("/api/v1/pods")
        self.drivers_withheld = False
        self._api = api
        self._drivers = Drivers(api, on_change)
        self._addresses = itertools.count(2)
        self._objects = api.watch("/api/v1/nodes")
        self._daemon_sets = api.watch("/apis/apps/v1/daemonsets")
        self._claim_templates = api.watch(f"{DRA}/resourceclaimtemplates")
        self._objects.listen(lambda node, deleted: deleted and self.nodes.pop(node["metadata"]["name"], None))
        for watch in (self.pods, self._objects, self._claim_templates):
            watch.listen(lambda *_: on_change())

    def all(self) -> list[Node]:
        return list(self.nodes.values())

    def members(self, pool: Pool) -> list[Node]:
        return [node for node in self.all() if node.pool.name == pool.name]

    def needs(self, pod: Json) -> Counter[str]:
        """The Pod's requests, and the devices that it claims by DeviceClass."""
        needs = requests(pod["spec"])
        for claim in pod["spec"].get("resourceClaims", ()):
            key = f"{pod['metadata']['namespace']}/{claim.get('resourceClaimTemplateName')}"
            for request in dig(self._claim_templates.get(key), "spec.spec.devices.requests", ()):
                needs[dig(request, "exactly.deviceClassName", "")] += dig(request, "exactly.count", 1)
        return needs

    def empty_room(self, pool: Pool, zone: str) -> Room:
        """A new node of the pool, once users' DaemonSets have taken their share."""
        room = pool.room(zone)
        room.labels[gke.HOSTNAME] = "a-new-node"
        room.free += self._drivers.wiring.claimable(pool, zone) + self._drivers.wiring.network_resources(pool)
        for daemon_set in self._daemon_sets.all():
            spec = daemon_set["spec"]["template"]["spec"]
            if not room.objection(spec, Counter()):
                room.free.subtract(requests(spec))
        return room

    def room(self, node: Node) -> Room:
        room = self.empty_room(node.pool, node.zone)
        room.labels[gke.HOSTNAME] = node.name
        if live := self._objects.get(node.name):
            room.labels, room.taints = live["metadata"]["labels"], live["spec"].get("taints", [])
            if live["spec"].get("unschedulable"):
                room.free.clear()
        return room

    def rooms(self, pods: list[Json]) -> dict[str, Room]:
        rooms = {node.name: self.room(node) for node in self.all()}
        for pod in pods:
            if (room := rooms.get(pod["spec"].get("nodeName"))) and is_live(pod) and not is_daemon(pod):
                room.take(pod, self.needs(pod))
        return rooms

    def exceeded(self, limits: dict[str, float], pool: Pool, count: int) -> list[str]:
        """The limits that `count` more nodes would break. They count whole machines, in every pool."""
        return [
            name
            for name, each in pool.machine.against_limits().items()
            if name in limits
            and sum(node.pool.machine.against_limits().get(name, 0) for node in self.all()) + each * count
            > limits[name]
        ]

    def add(self, cluster: str, pool: Pool, zone: str, by_hand: bool = False) -> Node:
        node = Node(f"gke-{cluster[:14]}-{pool.name[:35]}-{secrets.token_hex(3)}", pool, zone, by_hand)
        node.networks = self._drivers.wiring.network_resources(pool)
        number = next(self._addresses)
        healthy = condition("Ready", True, "KubeletReady", "kubelet is posting ready status")
        status = {
            **self._resources(node),
            "conditions": [healthy | {"lastHeartbeatTime": now()}],
            "addresses": [{"type": "InternalIP", "address": f"10.128.{number // 250}.{number % 250 + 1}"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
            "nodeInfo": {
                "kubeletVersion": f"v{VERSION}",
                "architecture": pool.machine.arch,
                "operatingSystem": "linux",
            },
        }
        rule = "ccc_scale_up_anyway" if pool.priority == -1 else str(pool.priority)
        of_class = {} if pool.priority is None else {"ccc_priority_index": rule}
        place = topology_labels(pool, zone, node.name, len(self.members(pool)))
        metadata = {
            "name": node.name,
            "labels": pool.node_labels(zone) | place | {gke.HOSTNAME: node.name},
            "annotations": {SHUTDOWN_ANNOTATION: str(pool.shutdown_seconds), **of_class},
        }
        self._publish_devices(node)
        spec = {"taints": pool.node_taints(), "providerID": f"gce://sandbox/{zone}/{node.name}"}
        self._api.create("/api/v1/nodes", {"metadata": metadata, "spec": spec, "status": status})
        self.nodes[node.name] = node
        return node

    def cordon(self, name: str, closed: bool = True) -> None:
        self._api.patch(f"/api/v1/nodes/{name}", {"spec": {"unschedulable": closed}})

    def mark_unneeded(self, node: Node, unneeded: bool) -> None:
        """Sets or lifts the soft taint that the autoscaler puts on a node which it means to remove."""
        if unneeded == node.unneeded:
            return
        key, url = "DeletionCandidateOfClusterAutoscaler", f"/api/v1/nodes/{node.name}"
        if live := self._api.find(url):
            taints = [one for one in dig(live, "spec.taints", ()) if one["key"] != key]
            taints += [{"key": key, "value": str(int(time.time())), "effect": "PreferNoSchedule"}] * unneeded
            unchanged = {"resourceVersion": live["metadata"]["resourceVersion"]}
            if self._api.patch(url, {"metadata": unchanged, "spec": {"taints": taints}}):
                node.unneeded = unneeded

    def remove(self, name: str) -> None:
        node = self.nodes.get(name)
        self._api.delete(f"/api/v1/nodes/{name}")
        self.nodes.pop(name, None)
        for device_class in node.claimable if node else ():
            self._api.delete(f"{_SLICES}/{devices.slice_name(name, device_class)}")

    def rewire(self) -> None:
        """Brings the nodes' devices in line with the Networks and drivers that are installed now."""
        for node in self.all() if self._drivers.catch_up() else ():
            self._publish_devices(node)
            before, node.networks = node.networks, self._drivers.wiring.network_resources(node.pool)
            if before != node.networks:
                change = dict.fromkeys(before) | dict.fromkeys(node.networks, "1")
                status = {"capacity": change, "allocatable": change}
                self._api.patch(f"/api/v1/nodes/{node.name}/status", {"status": status})

    def _publish_devices(self, node: Node) -> None:
        before, node.claimable = node.claimable, self._drivers.wiring.claimable(node.pool, node.zone)
        for device_class in before - node.claimable:
            self._api.delete(f"{_SLICES}/{devices.slice_name(node.name, device_class)}")
        for device_class, count in (node.claimable - before).items():
            self._api.create(_SLICES, devices.resource_slice(node.name, device_class, count))

    def install_drivers(self) -> None:
        for node in self.all():
            self._api.patch(f"/api/v1/nodes/{node.name}/status", {"status": self._resources(node)})

    def _resources(self, node: Node) -> Json:
        pool = node.pool
        amounts = pool.allocatable() + node.networks
        if self.drivers_withheld:
            del amounts[gke.GPU]
        allocatable = {name: str(amount) for name, amount in amounts.items()} | {"cpu": f"{amounts['cpu']}m"}
        capacity = {
            "cpu": str(pool.machine.threads),
            "memory": f"{pool.machine.memory_capacity() // 1024}Ki",
            "ephemeral-storage": f"{pool.storage()[0] // 1024}Ki",
        }
        return {
            "capacity": allocatable | capacity,
            "allocatable": allocatable | {"memory": f"{amounts['memory'] // 1024}Ki"},
        }
