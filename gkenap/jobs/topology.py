"""What a job's Pods ask of Kueue's topology-aware scheduling."""

from gkenap.flavors import Flavor
from gkenap.kube.topology import PREFERRED


def topology_annotations(flavor: Flavor, pods: int) -> dict[str, str]:
    """The Pods' annotations, which ask for nodes as close together as are free."""
    levels = flavor.topology_levels
    # A generated queue has this flavor alone, so Kueue places a job that does not ask, and fills gaps first.
    need_not_ask = flavor.profile.queueing == "generated" and (pods == 1 or len(levels) == 1)
    return {PREFERRED: levels[-1]} if levels and not need_not_ask else {}
