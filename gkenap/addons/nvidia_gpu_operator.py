"""NVIDIA's GPU operator. By default GKE keeps the driver and the device plugin."""

from collections.abc import Iterator, Sequence

from gkenap.addons.base import CheckResult, InstallContext, NeedsGke, NodeSettings, Note, PlannedHardware
from gkenap.addons.helm import HelmAddon
from gkenap.catalog.machines import Machine
from gkenap.catalog.versions import first_with, has_feature
from gkenap.errors import Problem
from gkenap.kube import labels
from gkenap.kube.fields import Json, dig, mappings_at, merged
from gkenap.kube.kinds import DAEMON_SET
from gkenap.kube.objects import key_of
from gkenap.kube.resources import GPU
from gkenap.manifests import shipped
from gkenap.sources.kube_yaml import Document

# The toolkit's switches for making `nvidia` the default runtime: its old name, and its new one.
_AS_DEFAULT = ("CONTAINERD_SET_AS_DEFAULT", "NVIDIA_RUNTIME_SET_AS_DEFAULT")
# Our values without which the operator's Pods do not become ready on GKE's nodes.
_NEEDED_ON_GKE = (
    ("toolkit", "enabled"),
    ("toolkit", "installDir"),
    ("cdi", "enabled"),
    ("hostPaths", "driverInstallDir"),
)


class GpuOperator(HelmAddon):
    """The operator's chart, with the values that GKE needs."""

    name = "nvidia_gpu_operator"
    chart = namespace = "gpu-operator"
    provides = ("nvidia.com",)
    critical_pods_per_node = 10

    def values(self) -> Json:
        values, metrics = shipped(self.name)
        beside_gkes_plugin = not self._enables("devicePlugin")
        if not has_feature(self.name, "cdi_by_default", self.version):
            values["cdi"]["default"] = True
            # These releases make it the default runtime even with CDI.
            values["toolkit"]["env"] += [{"name": _AS_DEFAULT[0], "value": "false"}] if beside_gkes_plugin else []
        if beside_gkes_plugin:
            # It would undo the partitions that GKE makes and its plugin offers.
            values["migManager"] = {"enabled": False}
        if self._has_our_metrics:
            values["dcgmExporter"] = {"config": {"name": metrics["metadata"]["name"]}}
        return values

    def release_values(self, context: InstallContext) -> Json:
        # Helm replaces a list, so one variable of the user's would cost all of ours.
        theirs = mappings_at(self.settings.values, "toolkit", "env")
        ours = [each for each in self.values()["toolkit"]["env"] if each["name"] not in self._toolkit_variables]
        return merged(super().release_values(context), {"toolkit": {"env": [*ours, *theirs]}})

    @property
    def _toolkit_variables(self) -> dict[str, str]:
        """Those that the user's values set."""
        variables = mappings_at(self.settings.values, "toolkit", "env")
        return {str(each.get("name")): str(each.get("value")) for each in variables}

    @property
    def _has_our_metrics(self) -> bool:
        exporter = dig(self.settings.values, "dcgmExporter")
        names_a_file = any(each.get("name") == "DCGM_EXPORTER_COLLECTORS" for each in mappings_at(exporter, "env"))
        return not (self._enables("devicePlugin") or names_a_file or dig(exporter, "config"))

    def _disables(self, part: str) -> bool:
        """Whether the user's values switch off a part that we leave on."""
        return dig(self.settings.values, part, "enabled") is False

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
        yield from self._departures()
        if not self._enables("devicePlugin"):
            yield from self._default_runtime_problems()
            return
        if self._disables("toolkit"):
            yield Problem(
                f"{where}.toolkit.enabled", "is false, but the operator's device plugin needs it", "remove it"
            )
        yield NeedsGke("no_gke_device_plugin", "the operator's device plugin", where)
        for key, machine in hardware.listed.items():
            if machine.device == GPU:
                rule = f"{machine.name} would get two device plugins: NAP cannot label its nodes to turn GKE's off"
                fix = "move it to compute_classes, or leave the operator's devicePlugin off"
                yield Problem(key, rule, fix)

    def _departures(self) -> Iterator[Note]:
        """Notes, not refusals, since another's cluster may have a toolkit or driver of its own."""
        ours, where = self.values(), f"{self.name}.values"
        final = merged(ours, self.settings.values)
        paths = [*_NEEDED_ON_GKE, *([("cdi", "default")] if "default" in ours["cdi"] else [])]
        changed = [".".join(path) for path in paths if dig(final, *path) != dig(ours, *path)]
        if not self._toolkit_variables.get("RUNTIME_CONFIG_SOURCE", "file").startswith("file"):
            changed.append("toolkit.env (RUNTIME_CONFIG_SOURCE)")
        for path in changed:
            yield Note(f"With your {where}.{path}, the GPU operator's Pods will not become ready on GKE's nodes.")
        for path_to_list in (("daemonsets", "tolerations"), ("node-feature-discovery", "worker", "tolerations")):
            if {"operator": "Exists"} not in mappings_at(final, *path_to_list):
                yield Note(
                    f"Your {where}.{'.'.join(path_to_list)} replace ours, so the GPU operator skips the nodes with any "
                    "other taint: those of classes, pools, Spot, flex-start or Arm."
                )

    def _default_runtime_problems(self) -> Iterator[Problem]:
        if self._disables("toolkit"):
            return
        variables = self._toolkit_variables
        causes = [f"toolkit.env ({name})" for name in _AS_DEFAULT if variables.get(name, "").lower() in ("true", "1")]
        for cause in [*causes, *(["cdi.enabled"] if self._disables("cdi") else [])]:
            rule = "can make `nvidia` the default runtime, which gives Pods GPUs that GKE's device plugin did not"
            yield Problem(f"{self.name}.values.{cause}", rule, "remove it")

    def objects(self, context: InstallContext) -> Iterator[Document]:
        yield from super().objects(context)
        if self._has_our_metrics:
            yield Document(shipped(self.name)[1], self.name)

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
