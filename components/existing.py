"""Reads a GKE cluster that this stack does not own."""

from dataclasses import dataclass
from typing import Any

import pulumi
import pulumi_gcp as gcp

from gkenap.cluster.kubeconfig import gke_connection
from gkenap.config.model import StackConfig
from gkenap.plan.context import LiveCluster, LivePool
from gkenap.profile import Connection


@dataclass(frozen=True)
class ExistingCluster:
    """What GKE says of a cluster, and the way to it."""

    live: LiveCluster
    connection: Connection


def look_up_cluster(config: StackConfig, parent: pulumi.Resource | None = None) -> ExistingCluster:
    """The cluster that the config names. It blocks until GKE answers, since the limits decide which resources exist."""
    found = gcp.container.get_cluster(
        name=config.cluster.name,
        location=config.cluster.location,
        project=config.project,
        opts=pulumi.InvokeOptions(parent=parent),
    )
    scaling = _first(found.cluster_autoscalings)
    live = LiveCluster(
        nap=bool(scaling.get("enabled")),
        limits={each["resource_type"]: int(each["maximum"]) for each in scaling.get("resource_limits") or []},
        disk_gib=int(_first(scaling.get("auto_provisioning_defaults")).get("disk_size") or 0),
        version=found.master_version or "",
        pools=[
            LivePool(pool["name"], _first(pool.get("node_configs")).get("machine_type", ""), _largest_size(pool))
            for pool in found.node_pools or []
            if not pool["name"].startswith("nap-")
        ],
    )
    dns = _first(_first(found.control_plane_endpoints_configs).get("dns_endpoint_configs"))
    dns_endpoint = dns.get("endpoint") if dns.get("allow_external_traffic") else None
    authority = _first(found.master_auths).get("cluster_ca_certificate")
    return ExistingCluster(live, gke_connection(dns_endpoint, found.endpoint, authority))


def _first(blocks: Any) -> Any:
    """The one block of a nested field, which a lookup gives as a list of none or one."""
    return blocks[0] if blocks else {}


def _largest_size(pool: Any) -> int:
    scaling, zones = _first(pool.get("autoscalings")), len(pool.get("node_locations") or [None])
    per_zone = scaling.get("max_node_count") or pool.get("node_count") or 0
    return int(scaling.get("total_max_node_count") or per_zone * zones)
