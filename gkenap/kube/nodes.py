"""A Node: what it has, and whether it is ready."""

from gkenap.kube import labels
from gkenap.kube.fields import mapping
from gkenap.kube.objects import Condition, KubeObject
from gkenap.kube.resources import GPU, Resources


class Node(KubeObject):
    """The view of a Node."""

    @property
    def pool(self) -> str:
        return self.label(labels.NODE_POOL)

    @property
    def capacity(self) -> Resources:
        return Resources.read(mapping(self, "status", "capacity"))

    @property
    def allocatable(self) -> Resources:
        return Resources.read(mapping(self, "status", "allocatable"))

    @property
    def unreachable(self) -> Condition:
        """Its Ready condition if the kubelet has gone silent; else empty."""
        return self.condition("Ready", "Unknown")

    @property
    def unready(self) -> Condition:
        """Its Ready condition if it is unreachable or reports that it is not ready; else empty."""
        return self.unreachable or self.condition("Ready", "False")

    @property
    def lacks_gpu_driver(self) -> bool:
        """Whether it has GPUs and offers none. A node that is not ready offers none, whatever its driver."""
        offered = self.allocatable
        return bool(self.label(labels.ACCELERATOR) and offered) and not offered.get(GPU) and not self.unready
