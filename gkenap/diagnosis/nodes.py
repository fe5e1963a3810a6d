"""What state a node is in."""

from datetime import timedelta

from gkenap.diagnosis.fields import amounts, condition, label
from gkenap.kube import labels
from gkenap.kube.fields import Json
from gkenap.kube.resources import GPU

SETUP_TIME = timedelta(minutes=10)
"""By then a new node should be ready, with its GPU driver."""


def unreachable(node: Json) -> Json:
    """The condition that says so."""
    return condition(node, "Ready", "Unknown")


def unready(node: Json) -> Json:
    return unreachable(node) or condition(node, "Ready", "False")


def lacks_driver(node: Json) -> bool:
    """A node that is not ready offers no GPUs, whatever its driver."""
    advertised = amounts(node, "status", "allocatable")
    return bool(label(node, labels.ACCELERATOR) and advertised) and not advertised.get(GPU) and not unready(node)
