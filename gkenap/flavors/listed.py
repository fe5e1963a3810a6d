"""The flavor of a machine type in `cluster_autoscaling.limits`."""

from dataclasses import replace

from gkenap.catalog.allocatable import usable
from gkenap.flavors.nap import NapFlavor
from gkenap.flavors.request import NodeRequest
from gkenap.flavors.sizing import PodSize, rounding_notes
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.pods import PodSet
from gkenap.kube.scheduling import Taint


class ListedFlavor(NapFlavor):
    """A listed machine type. Its slots are machines; of its smallest size, where several share the quota."""

    def kueue_spec(self) -> Json:
        machine = self.machine_types[0]
        if self.queue != labels.DEFAULT_QUEUE:
            return {"nodeLabels": machine.type_labels}
        # Kueue's versions differ in how a selector meets a label that a flavor lacks; taints work the same in all.
        # With an instance type here, Kueue 0.17.0 would shut pinned CPU jobs out of the allowance.
        taints = {machine.device: "present"} | (self.own_taints() if self._has_twin() else {})
        return {
            "nodeLabels": machine.accelerator_label,
            "nodeTaints": [Taint(*pair)._asdict() for pair in taints.items()],
        }

    def _has_twin(self) -> bool:
        """Whether another flavor of its queue has the same accelerator, so that labels cannot tell them apart."""
        accelerator, machines = self.machine_types[0].accelerator, self.profile.all_machines
        return any(
            other.name != self.name
            and other.queue == self.queue
            and machines[other.machines[0]].accelerator == accelerator
            for other in self.profile.flavors.values()
            if other.machines
        )

    def own_taints(self) -> dict[str, str]:
        return {labels.FLAVOR: self.name} if self.machine_types[0].device else {}

    def pod_size(self, nodes: NodeRequest) -> PodSize:
        """Where sizes share the quota, --gpus takes the smallest that has as many, since parts would not add up."""
        if len(self.machines) == 1 or not 0 < nodes.gpus <= nodes.machine.accelerator_count:
            return super().pod_size(nodes)
        reserve = self.profile.daemonset_reserve
        enough = [each for each in self.machine_types if each.accelerator_count >= nodes.gpus]
        fitting = [each for each in enough if nodes.part.fits_in(usable(each, reserve))] or [nodes.machine]
        machine = min(fitting, key=lambda each: (each.accelerator_count, each != nodes.machine, -each.vcpus))
        size = super().pod_size(replace(nodes, machine=machine, gpus=machine.accelerator_count))
        return replace(size, notes=rounding_notes(nodes, machine.accelerator_count))

    def _has_machine_for(self, pods: PodSet) -> bool:
        # NAP creates a machine with accelerators only for a Pod that requests them.
        device = self.machine_types[0].device
        return (not device or device in pods.request) and super()._has_machine_for(pods)

    def _describe_slots(self) -> str:
        return "machines of any of its sizes" if len(self.machines) > 1 else super()._describe_slots()
