"""What a job's Pods ask of Kueue's topology-aware scheduling."""

from gkenap.flavors import Flavor
from gkenap.flavors.queues import fits_in_a_zone
from gkenap.kube import labels
from gkenap.kube.resources import Resources
from gkenap.kube.topology import BY_HOST, PREFERRED, REQUIRED


def topology_annotations(flavor: Flavor, pods: int, request: Resources, *, spans_zones: bool) -> dict[str, str]:
    """The Pods' annotations: one zone where a zone can hold them, and else as close together as is free."""
    levels = flavor.topology_levels
    if not levels:
        return {}
    # Queued provisioning gives one zone by itself. It cannot be asked for more, so nothing may be required of it.
    has_zones = labels.ZONE in levels and len(flavor.zones) > 1 and not flavor.queued
    if has_zones and not spans_zones and pods > 1 and fits_in_a_zone(flavor, request, pods):
        return {REQUIRED: labels.ZONE}
    # A generated queue has this flavor alone, so Kueue places a job that does not ask, and fills gaps first.
    has_no_choice = pods == 1 or (tuple(levels) == BY_HOST and not has_zones)
    return {} if has_no_choice and flavor.profile.queueing == "generated" else {PREFERRED: levels[-1]}
