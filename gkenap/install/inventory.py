"""What the live checks are told about a stack. Pulumi stores it, so that each run can compare with the last."""

from typing import Any

from gkenap import labels
from gkenap.catalog.offers import version_numbers
from gkenap.config.model import StackConfig
from gkenap.install.bundle import BUILT_IN_NAMESPACES, Bundle, is_kept
from gkenap.install.objects import CRD, HELM_RELEASE, KUEUE_GROUP, NAMESPACE, each
from gkenap.plan.build import Plan

_HOLDERS = (NAMESPACE, (KUEUE_GROUP, "LocalQueue"), (KUEUE_GROUP, "ClusterQueue"))


def inventory(plan: Plan, bundle: Bundle) -> dict[str, Any]:
    items = [item for key, item in sorted(bundle.items.items()) if key.type != HELM_RELEASE]
    # An entry with depends_on, or a Helm chart, may bring a kind that nothing in the stack defines.
    has_chart = len(items) < len(bundle.items)
    unprovided = [
        item
        for item in items
        if not bundle.versions(item.key) and not item.depends_on and not (has_chart and item.key.group == "nvidia.com")
    ]
    needs = plan.needs_version
    return {
        "owner": items[0].body["metadata"]["labels"][labels.OWNER],
        "objects": [
            " ".join([item.body["apiVersion"], item.key.kind, item.key.namespace or "-", item.key.name])
            for item in items
            if not (item.key.type == NAMESPACE and item.key.name in BUILT_IN_NAMESPACES)
        ],
        "kinds": sorted({f"{item.body['apiVersion']} {item.key.kind}" for item in unprovided}),
        "crds": {
            key.name: [str(version.get("name")) for version in each(item.body, "spec", "versions")]
            for key, item in bundle.items.items()
            if key.type == CRD
        },
        "holders": [
            "/".join([item.key.kind, item.key.namespace, item.key.name])
            for item in items
            if item.key.type in _HOLDERS and not is_kept(item)
        ],
        "releases": [f"{key.namespace}/{key.name}" for key in bundle.items if key.type == HELM_RELEASE],
        # Where the stack itself asks for a version that is enough, this run may be the one that upgrades to it.
        "needs_version": list(needs)
        if needs and version_numbers(plan.profile.cluster.version) < version_numbers(needs[0])
        else [],
    }


def cluster_identity(config: StackConfig) -> str:
    """Changes exactly when the objects must be created again in another cluster."""
    cluster, network = config.cluster, config.cluster.network
    own_network = [network.name, network.subnetwork, network.pods_range, network.services_range] if network else []
    return "/".join(
        part or "-" for part in [config.project, cluster.location, cluster.name, cluster.context, *own_network]
    )
