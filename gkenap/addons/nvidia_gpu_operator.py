"""NVIDIA's GPU operator. By default GKE keeps the driver and the device plugin."""

from collections.abc import Iterator, Sequence

from gkenap.addons.base import CheckResult, InstallContext, NeedsGke, NodeSettings, Note, PlannedHardware
from gkenap.addons.helm import HelmAddon
from gkenap.catalog.machines import Machine
from gkenap.catalog.versions import first_with, has_feature
from gkenap.errors import Problem
from gkenap.kube import labels
from gkenap.kube.fields import Json, dig
from gkenap.kube.kinds import DAEMON_SET
from gkenap.kube.objects import key_of, new_object
from gkenap.kube.resources import GPU
from gkenap.manifests import shipped
from gkenap.sources.kube_yaml import Document

_PODS_PER_NODE = 10


class GpuOperator(HelmAddon):
    """The operator's chart, with the values that GKE needs."""

    name = "nvidia_gpu_operator"
    chart = namespace = "gpu-operator"
    provides = ("nvidia.com",)

    def values(self) -> Json:
        values = shipped(self.name)[0]
        if not has_feature(self.name, "cdi_by_default", self.version):
            values["cdi"]["default"] = True
        return values

    def _enables(self, part: str) -> bool:
        """Whether the user's values switch on a part that we leave off."""
        enabled = dig(self.settings.values, part, "enabled")
        return bool(enabled) and not isinstance(enabled, str)

    def check(self, hardware: PlannedHardware) -> Iterator[CheckResult]:
        if not self.is_installed:
            return
        where = f"{self.name}.values"
        if not has_feature(self.name, "gke_support", self.version):
            rule = f"is {self.version}, but GKE needs {first_with(self.name, 'gke_support')} or later"
            yield Problem(f"{self.name}.version", rule, "use a later one")
        yield from super().check(hardware)
        if self._enables("driver"):
            rule = "is true, but GKE installs the driver, and the operator cannot do so on Container-Optimized OS"
            yield Problem(f"{where}.driver.enabled", rule, "remove it")
        if self._enables("devicePlugin") != self._enables("toolkit"):
            rule = (
                "enables only one of devicePlugin and toolkit; the operator's plugin needs its toolkit, and GKE's must "
                "run without it"
            )
            yield Problem(where, rule, "enable both, or neither")
        if not self._enables("devicePlugin"):
            yield Note(
                "GKE keeps the driver and the device plugin, so the GPU operator has no toolkit. Jobs do not need it, "
                "but the operator's validator, feature discovery and DCGM exporter may not start without it."
            )
            return
        yield NeedsGke("no_gke_device_plugin", "the operator's device plugin", where)
        for key, machine in hardware.listed.items():
            if machine.device == GPU:
                rule = f"{machine.name} would get two device plugins: NAP cannot label its nodes to turn GKE's off"
                fix = "move it to compute_classes, or leave the operator's devicePlugin and toolkit off"
                yield Problem(key, rule, fix)

    def objects(self, context: InstallContext) -> Iterator[Document]:
        yield from super().objects(context)
        # GKE admits the operator's priority classes only under such a quota. This one fits the largest cluster.
        most_nodes = sum(flavor.slots for flavor in context.profile.flavors.values())
        critical = {
            "scopeName": "PriorityClass",
            "operator": "In",
            "values": ["system-node-critical", "system-cluster-critical"],
        }
        pods = 101 + most_nodes * _PODS_PER_NODE
        spec = {"hard": {"pods": str(pods)}, "scopeSelector": {"matchExpressions": [critical]}}
        yield Document(new_object("v1", "ResourceQuota", "critical-pods", self.namespace, spec=spec), self.name)

    def check_objects(self, stack_objects: Sequence[Json]) -> Iterator[Problem]:
        has_installer = any(
            key.type == DAEMON_SET and "driver-installer" in key.name for key in map(key_of, stack_objects)
        )
        if self._enables("devicePlugin") and not has_installer:
            yield Problem(
                f"{self.name}.values.devicePlugin.enabled",
                "is true, which also ends GKE's driver installation, and nothing else here installs a driver",
                "add Google's nvidia-driver-installer DaemonSet to apply_manifests, or leave the plugin to GKE",
            )

    def node_settings(self, machine: Machine) -> NodeSettings:
        if machine.device == GPU and self._enables("devicePlugin"):
            # The label that turns GKE's plugin off also stops its driver installation.
            return NodeSettings({labels.NO_GKE_DEVICE_PLUGIN: "true"}, gke_installs_driver=False)
        return NodeSettings()


ADDON = GpuOperator
