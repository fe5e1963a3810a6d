"""What every flavor answers, and the answers that most kinds share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from gkenap.catalog.allocatable import usable
from gkenap.catalog.machines import HARDWARE_LABELS, Machine
from gkenap.catalog.offers import Reservation, parse_reservation
from gkenap.catalog.spot import first_with_long_warning
from gkenap.errors import Problem
from gkenap.flavors.request import NodeRequest, zone_problem
from gkenap.flavors.sizing import PodSize, gpus_for, share_by_accelerators, share_by_halves, too_large
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.pods import Pod, PodSet
from gkenap.kube.resources import GPU, TPU, Resources, describe_amount
from gkenap.kube.scheduling import Requirement, Taint, required_affinity
from gkenap.profile import Profile, StoredFlavor

SPOT_LABELS = {labels.PROVISIONING: "spot", labels.SPOT: "true"}
_SAYS_SPOT = dict.fromkeys(SPOT_LABELS.items(), True) | {(labels.PROVISIONING, "standard"): False}


@dataclass(frozen=True, kw_only=True)
class Flavor(StoredFlavor, ABC):
    """A flavor of a Profile. The defaults here are for whole machines of a type that the job names."""

    profile: Profile = field(repr=False, compare=False)

    section: ClassVar[str]
    """The key of the stack file under which flavors of this kind get their names."""

    @property
    def machine_types(self) -> list[Machine]:
        return [self.profile.all_machines[name] for name in self.machines]

    # Kueue's side

    @abstractmethod
    def kueue_spec(self) -> Json:
        """The spec of its ResourceFlavor."""

    # The Pod's side

    @abstractmethod
    def node_selector(self, nodes: NodeRequest) -> dict[str, str]:
        """The selector that gets a Pod those nodes, and has Kueue charge this flavor."""

    def own_taints(self) -> dict[str, str]:
        """The taints, by key, that keep other flavors' jobs off its nodes or out of its quota."""
        return {}

    def tolerations(self, nodes: NodeRequest) -> list[dict[str, str]]:
        """The tolerations that go with `node_selector`."""
        machine = nodes.machine
        taints = {machine.device: "present"} if machine.device else {}
        if machine.arch != "amd64":
            taints[labels.ARCH] = machine.arch
        taints |= self.own_taints()
        if nodes.capacity == "spot":
            # NAP considers Spot only for a Pod that tolerates `gke-spot`.
            taints |= SPOT_LABELS
        elif nodes.capacity == "flex-start":
            taints |= {labels.FLEX_START: "true", **({labels.QUEUED: "true"} if self.queued else {})}
        return [Taint(key, value).toleration() for key, value in taints.items()]

    def affinity(self, nodes: NodeRequest) -> Json:
        """The affinity that keeps a Pod off the nodes which its selector allows, but which are not for it."""
        return required_affinity(*tests) if (tests := self._nodes_to_avoid(nodes)) else {}

    def _nodes_to_avoid(self, nodes: NodeRequest) -> list[Requirement]:
        # The system pool may have a CPU-only Pod's machine type.
        return [] if nodes.machine.device else [Requirement(labels.NODE_POOL, "NotIn", [labels.SYSTEM_POOL])]

    def pod_size(self, nodes: NodeRequest) -> PodSize:
        """Each Pod's request. Kueue counts requests and NAP counts machines, so a request stands for its machine."""
        reserve, why_whole = self.profile.daemonset_reserve, self._why_not_shared(nodes)
        room, gpus = usable(nodes.machine, reserve), gpus_for(nodes, why_whole)
        if not nodes.part.fits_in(room):
            raise too_large(nodes.part, room, nodes.machine.describe())
        if nodes.machine.accelerator or not nodes.part:
            return share_by_accelerators(nodes, gpus, reserve)
        return self._part_of_machine(nodes, room)

    def _part_of_machine(self, nodes: NodeRequest, room: Resources) -> PodSize:
        return share_by_halves(nodes, room, may_share=not self._why_not_shared(nodes))

    def _why_not_shared(self, nodes: NodeRequest) -> str:
        """Why the job's Pods must take whole machines; empty if they may share one.

        Whatever sets machines apart leaves a partly used one on each side, and the limits have room for only one.
        """
        return "jobs that name a zone take whole machines" if nodes.zone and len(self.possible_zones) != 1 else ""

    def takes_whole_machine(self, nodes: NodeRequest, request: Resources) -> bool:
        """Whether a Pod with that request has its machine to itself."""
        return request.count_in(usable(nodes.machine, self.profile.daemonset_reserve)) == 1

    # Where its nodes are

    @property
    def possible_zones(self) -> list[str]:
        """The zones that its nodes may be in; empty if that is any of the region's."""
        return self.zones or self.profile.cluster.zones

    def pods_in(self, zone: str, request: Resources) -> int:
        """How many Pods with that request one zone can hold."""
        room = self.portion(self.zone_slots.get(zone, 0) if self.zone_slots else self.slots)
        return request.charged().only(room).count_in(room)

    @property
    def creates_all_nodes(self) -> bool:
        """Whether all its nodes are made for the Pods that ask, and so can be made as those say."""
        return False

    def takes_placement_group(self, nodes: NodeRequest) -> bool:
        """Whether one pool that NAP makes for the job is all that it can get here."""
        return self.creates_all_nodes

    def own_policy(self, nodes: NodeRequest) -> str | None:
        """The workload policy that the stack made for such a job, which its Pods must select."""
        return None

    def impossible_labels(self, nodes: NodeRequest, pod: Pod, added: Mapping[str, str]) -> list[str]:
        """Those of the labels that Kueue adds to a Pod's selector which leave the Pod with no node."""
        spot_choices = self._spot_choices(nodes, pod)
        impossible = []
        for key, value in added.items():
            if key in pod.selector:
                possible = pod.selector[key] == value
            else:
                possible = self._may_have_label(nodes.machine, key, value)
            if possible and (is_spot := _SAYS_SPOT.get((key, value))) is not None:
                possible, spot_choices = is_spot in spot_choices, spot_choices & {is_spot}
            impossible += [] if possible else [f"{key}={value}"]
        return impossible

    def _spot_choices(self, nodes: NodeRequest, pod: Pod) -> set[bool]:
        """Whether the Pod's node is Spot: both answers, if that is open."""
        if nodes.capacity:
            return {nodes.capacity == "spot"}
        return {False, "spot" in nodes.machine.sold_as and pod.tolerates(Taint(labels.SPOT, "true"), by_name=True)}

    def _may_have_label(self, machine: Machine, key: str, value: str) -> bool:
        """Whether its nodes may have a label that its Pods do not select. One that nothing is known of passes."""
        if key in HARDWARE_LABELS:
            return machine.node_labels.get(key) == value
        if key in (labels.NODE_POOL, labels.POOL):
            pools = [name for name, flavor in self.profile.flavors.items() if flavor.kind == "pool"]
            return value not in (labels.SYSTEM_POOL, *pools)
        return value == "true" if key == labels.SPOT else key != labels.COMPUTE_CLASS

    def can_host(self, pods: PodSet) -> bool:
        """Whether its machines can run these Pods, whoever wrote them."""
        pod = pods.template
        fits_slice = not self.topology or pod.selector.get(labels.TPU_TOPOLOGY, self.topology) == self.topology
        return self._is_named_by(pod) and fits_slice and self._has_machine_for(pods)

    def _is_named_by(self, pod: Pod) -> bool:
        """Whether the Pod's selector leads to this flavor, and not to a class or a pool of another."""
        return not pod.selector.keys() & {labels.COMPUTE_CLASS, labels.NODE_POOL}

    def _has_machine_for(self, pods: PodSet) -> bool:
        request = pods.request.only(("cpu", "memory", GPU, TPU))
        return any(
            pods.template.may_run_on(machine.node_labels, HARDWARE_LABELS)
            and request.fits_in(usable(machine, self.profile.daemonset_reserve))
            for machine in self.machine_types
        )

    # Choosing it for a job

    def offers(self, machine: Machine) -> bool:
        """Whether a job gets it by naming that machine type alone."""
        return machine.name in self.machines

    def has_prepaid(self, machine: Machine) -> bool:
        """Whether it has fixed or reserved machines of that type."""
        return bool(self.prepaid_slots) and machine.name in self.machines

    def draws_on(self, reservation: Reservation) -> bool:
        """Whether the stack gives it that reservation, or any block of it."""
        own = self.profile.cluster.project
        held = {(each.project or own, each.name) for each in map(parse_reservation, self.reservations)}
        return (reservation.project or own, reservation.name) in held

    def capacity_for(self, nodes: NodeRequest) -> str | None:
        """The capacity type that the job gets; None if its Pods leave that open."""
        return nodes.capacity or (self.capacities[0] if self.capacities else None)

    def possible_machines(self, nodes: NodeRequest) -> list[Machine]:
        """The machine types on which the job's Pods may end up."""
        return [nodes.machine]

    def request_problems(self, nodes: NodeRequest) -> Iterator[Problem]:
        """What the job asks for that this flavor cannot give."""
        if problem := self._capacity_problem(nodes):
            yield problem
        zone, zones = nodes.reservation.zone if nodes.reservation else "", self.profile.cluster.zones
        if zone and zones and zone not in zones:
            rule = f"is in {zone}, and NAP creates nodes only in {', '.join(zones)}"
            yield Problem("--gke-nap-reservation", rule, f"have {zone} added to cluster.zones")
        region = self.profile.cluster.region
        if nodes.zone and (
            problem := zone_problem(nodes, self.name if self.zones else "the cluster", self.possible_zones, region)
        ):
            yield problem

    def _capacity_problem(self, nodes: NodeRequest) -> Problem | None:
        flag, machine = "--gke-nap-provisioning", nodes.machine
        if self.capacities and nodes.capacity not in (None, *self.capacities):
            rule = f"is {nodes.capacity}, but this cluster has {machine.name} only as {self.capacities[0]}"
            return Problem(flag, rule, "leave it out")
        if not self.capacities and (capacity := nodes.capacity or "on-demand") not in machine.sold_as:
            ways = [
                "--gke-nap-reservation NAME" if each == "reservation" else f"{flag} {each}" for each in machine.sold_as
            ]
            return Problem(flag, f"{machine.name} is not sold as {capacity}", f"use {', or '.join(ways)}")
        return None

    def cautions(self, nodes: NodeRequest, hosts: int) -> Iterator[str]:
        """What an accepted job's owner should know. `hosts` is the number of machines in each slice."""
        return iter(())

    def price(self, nodes: NodeRequest, pods: int) -> float | None:
        """USD an hour for the machines that the job takes, or for its GPUs' share of them, if that is known."""
        one = nodes.machine.price(nodes.capacity)
        share = nodes.gpus / nodes.machine.accelerator_count if nodes.gpus else 1
        return one * share * pods if one else None

    # In words

    def hardware_name(self, nodes: NodeRequest) -> str:
        """What `job list` calls the job's hardware."""
        machine = nodes.machine
        return f"{nodes.gpus}/{machine.accelerator_count} {machine.name}" if nodes.is_part_of_gpus else machine.name

    def describe(self, nodes: NodeRequest, request: Resources) -> str:
        """One of the job's machines, for the line that `submit` prints."""
        part = f"{nodes.gpus} of the GPUs of " if nodes.is_part_of_gpus else ""
        return f"{part}{nodes.machine.describe()}, {nodes.capacity or 'on-demand'}"

    def way_to_long_warning(self, nodes: NodeRequest) -> str:
        """How a job on its Spot nodes, which give the short warning, could get the long one."""
        when = f"on GKE {first_with_long_warning('pool')} or later"
        return f"have the pool {self.name} made anew, or `pulumi up` run while it has no nodes or jobs, {when}"

    def describe_price(self, usd_hour: float) -> str:
        return f"about {usd_hour:.2f} USD an hour"

    def describe_limit(self, resource: str, machine: Machine) -> tuple[str, str]:
        """How much of a resource the cluster has in this flavor, and which setting would give more."""
        limits = self.profile.limits
        maximums = ", ".join(f"{name} {limits[name]}" for name in machine.footprint if name in limits)
        amount = describe_amount(resource, self.quota[resource])
        has = f"the cluster can have {amount} of {self.name}, in {self._describe_slots()}"
        return has + (f" (NAP limits: {maximums})" if maximums else ""), f"the limit for {self.name} raised"

    def _describe_slots(self) -> str:
        return f"{self.slots} machines"
