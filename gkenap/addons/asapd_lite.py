"""ASAPD-Lite, Google's daemon that configures the GPU NICs of A4X Max machines."""

from collections.abc import Iterator

from gkenap.addons.base import InstallContext
from gkenap.addons.daemon_set import DaemonSetAddon
from gkenap.catalog.families import Accelerator
from gkenap.kube import labels
from gkenap.kube.kinds import DAEMON_SET
from gkenap.kube.objects import Key
from gkenap.sources.kube_yaml import Document


class AsapdLite(DaemonSetAddon):
    """The daemon's DaemonSet."""

    name = "asapd_lite"
    purpose = "to configure its GPU NICs"

    @classmethod
    def serves(cls, accelerator: Accelerator) -> bool:
        return accelerator.needs_asapd

    def is_sign_of_another(self, key: Key) -> bool:
        return key.type == DAEMON_SET and "asapd" in key.name

    def objects(self, context: InstallContext) -> Iterator[Document]:
        types = sorted({machine.instance_type for machine in self.served(context.machines)})
        body = self.daemon_set({labels.INSTANCE_TYPE: types, "cloud.google.com/gke-os-distribution": ["cos"]})
        yield Document(body, self.name)


ADDON = AsapdLite
