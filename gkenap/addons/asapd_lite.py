"""ASAPD-Lite, Google's daemon that configures the GPU NICs of A4X Max machines."""

from collections.abc import Iterator

from gkenap.addons.base import CheckResult, InstallContext, Note, PlannedHardware
from gkenap.addons.daemon_set import DaemonSetAddon
from gkenap.catalog.families import Accelerator
from gkenap.kube import labels
from gkenap.sources.kube_yaml import Document


class AsapdLite(DaemonSetAddon):
    """The daemon's DaemonSet."""

    name = "asapd_lite"
    serves_running_jobs = True

    @classmethod
    def serves(cls, accelerator: Accelerator) -> bool:
        return accelerator.needs_asapd

    def check(self, hardware: PlannedHardware) -> Iterator[CheckResult]:
        yield from super().check(hardware)
        if self.is_installed and self.served(list(hardware.listed.values())):
            yield Note("ASAPD-Lite needs huge pages, which A4X Max nodes get only in a static pool or a class.")

    def objects(self, context: InstallContext) -> Iterator[Document]:
        types = sorted({machine.instance_type for machine in self.served(context.machines)})
        body = self.daemon_set({labels.INSTANCE_TYPE: types, "cloud.google.com/gke-os-distribution": ["cos"]})
        body["spec"]["template"]["spec"]["containers"][0]["image"] = self.url.format(version=self.version)
        yield Document(body, self.name)


ADDON = AsapdLite
