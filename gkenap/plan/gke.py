"""The GKE settings that follow from a plan, named as pulumi-gcp's arguments."""

from typing import Any

from gkenap import labels
from gkenap.catalog import offers, tpu
from gkenap.catalog.machines import GPU
from gkenap.config.model import CLOUD_PLATFORM_SCOPE
from gkenap.plan.addons import operator_owns_device_plugin
from gkenap.plan.build import Plan
from gkenap.plan.cluster import security_group, uses_queued_nap
from gkenap.plan.pools import Pool

Args = dict[str, Any]


def cluster_args(plan: Plan, account: object) -> Args:
    """`account` is the nodes' email address, which may be an Output."""
    settings, cluster = plan.config.cluster, plan.profile.cluster
    group = security_group(plan.config)
    return {
        "name": cluster.name,
        "project": cluster.project,
        "location": cluster.location,
        # A zonal cluster may not list its own zone.
        "node_locations": (_system_zones(plan) or None) if cluster.location == cluster.region else None,
        "release_channel": {"channel": settings.release_channel.upper()},
        "min_master_version": settings.version,
        "deletion_protection": settings.deletion_protection,
        "resource_labels": settings.labels or None,
        "networking_mode": "VPC_NATIVE",
        "datapath_provider": "ADVANCED_DATAPATH",
        "private_cluster_config": {"enable_private_nodes": True},
        # The DNS endpoint is guarded by IAM, and reachable from wherever Google's APIs are.
        "control_plane_endpoints_config": {
            "dns_endpoint_config": {"allow_external_traffic": True},
            "ip_endpoints_config": {"enabled": False},
        },
        "workload_identity_config": {"workload_pool": f"{cluster.project}.svc.id.goog"},
        "authenticator_groups_config": {"security_group": group} if group else None,
        "addons_config": {"gcs_fuse_csi_driver_config": {"enabled": True}},
        "cost_management_config": {"enabled": True},
        # GKE cannot start without a pool, and really builds this one before it is removed.
        "remove_default_node_pool": True,
        "initial_node_count": 1,
        "node_config": {"machine_type": settings.system_pool.machine_type, **_identity(plan, account)},
        "cluster_autoscaling": _autoscaling(plan, account),
    }


def _identity(plan: Plan, account: object) -> Args:
    return {
        "service_account": account,
        "oauth_scopes": plan.config.cluster_autoscaling.oauth_scopes or [CLOUD_PLATFORM_SCOPE],
    }


def _autoscaling(plan: Plan, account: object) -> Args:
    settings, profile = plan.config.cluster_autoscaling, plan.profile
    if not profile.cluster.nap:
        # With NAP off GKE reads none of the rest back, and each preview would show it again.
        return {"enabled": False}
    repair = settings.autoprovisioning_auto_repair
    return {
        "enabled": True,
        "autoscaling_profile": "OPTIMIZE_UTILIZATION",
        "resource_limits": [
            {"resource_type": name, "minimum": 0, "maximum": most} for name, most in profile.limits.items()
        ],
        "auto_provisioning_locations": profile.cluster.zones or None,
        "auto_provisioning_defaults": {
            **_identity(plan, account),
            "disk_size": settings.autoprovisioning_disk_size_gb,
            "disk_type": settings.autoprovisioning_disk_type,
            "image_type": "COS_CONTAINERD",
            "management": {
                "auto_upgrade": True,
                "auto_repair": not uses_queued_nap(plan.config) if repair is None else repair,
            },
        },
    }


def _system_zones(plan: Plan) -> list[str]:
    # Every zone starts with a node, so there may be no more zones than nodes.
    settings = plan.config.cluster.system_pool
    return (settings.zones or plan.profile.cluster.zones)[: settings.max_nodes]


def _node_config(plan: Plan, account: object) -> Args:
    return {
        **_identity(plan, account),
        "image_type": "COS_CONTAINERD",
        "workload_metadata_config": {"mode": "GKE_METADATA"},
    }


def system_pool_args(plan: Plan, account: object) -> Args:
    settings = plan.config.cluster.system_pool
    machine = plan.system_machine
    return {
        "name": labels.SYSTEM_POOL,
        "node_locations": _system_zones(plan) or None,
        # For each zone; GKE gives a regional cluster three if it names none.
        "initial_node_count": max(1, settings.min_nodes // (len(_system_zones(plan)) or 3)),
        "autoscaling": {"total_min_node_count": settings.min_nodes, "total_max_node_count": settings.max_nodes},
        "management": {"auto_repair": True, "auto_upgrade": True},
        "node_config": {
            **_node_config(plan, account),
            "machine_type": machine.instance_type,
            "disk_type": offers.boot_disks(machine)[0],
            "disk_size_gb": 100,
            "shielded_instance_config": {"enable_secure_boot": True, "enable_integrity_monitoring": True},
        },
    }


def static_pool_args(plan: Plan, pool: Pool, account: object) -> Args:
    settings, machine, flex = pool.settings, pool.machine, pool.capacity == "flex-start"
    key, value = pool.marker
    node_config = {
        **_node_config(plan, account),
        "machine_type": machine.instance_type,
        "disk_type": settings.disk_type or offers.boot_disks(machine)[0],
        "disk_size_gb": settings.disk_size_gb,
        "labels": {key: value},
        "taints": [{"key": key, "value": value, "effect": "NO_SCHEDULE"}],
        "spot": pool.capacity == "spot",
        "flex_start": flex or None,
        "reservation_affinity": _reservation_affinity(settings.reservation),
        "ephemeral_storage_local_ssd_config": {"local_ssd_count": machine.local_ssds} if machine.local_ssds else None,
    }
    if machine.device == GPU:
        by_operator = operator_owns_device_plugin(plan.config)
        driver = {"gpu_driver_version": "INSTALLATION_DISABLED" if by_operator else "DEFAULT"}
        gpu = {
            "type": machine.accelerator,
            "count": machine.accelerator_count,
            "gpu_driver_installation_config": driver,
        }
        node_config["guest_accelerators"] = [gpu]
        node_config["labels"] |= {labels.NO_GKE_DEVICE_PLUGIN: "true"} if by_operator else {}
    elif machine.family == "n1":
        # The provider's way to say none. Left out, GPUs that the same machine type had before would stay attached.
        node_config["guest_accelerators"] = [{"type": "", "count": 0}]
    if machine.accelerator == offers.ASAPD_ACCELERATOR:
        node_config["linux_node_config"] = {"hugepages_config": {"hugepage_size2m": offers.ASAPD_HUGE_PAGES}}
        node_config["shielded_instance_config"] = {"enable_secure_boot": False, "enable_integrity_monitoring": False}
    multi_host = bool(pool.topology) and tpu.hosts(machine, pool.topology) > 1
    placement = {
        "type": "COMPACT",
        "policy_name": settings.placement_policy,
        "tpu_topology": pool.topology if multi_host else None,
    }
    return {
        "name": pool.name,
        "node_locations": pool.zones,
        **_size(pool, multi_host),
        # GKE refuses auto-repair on flex-start pools.
        "management": {"auto_repair": not flex, "auto_upgrade": True},
        "node_config": node_config,
        "placement_policy": placement if multi_host or settings.placement_policy else None,
        "queued_provisioning": {"enabled": True} if settings.queued_provisioning else None,
    }


def _size(pool: Pool, multi_host: bool) -> Args:
    if pool.settings.nodes:
        return {"node_count": pool.settings.nodes // len(pool.zones)}
    least = pool.settings.min_nodes
    # A slice scales as one, and GKE takes its size only as the per-zone maximum.
    bounds = (
        {"min_node_count": 0, "max_node_count": pool.max_nodes}
        if multi_host
        else {"total_min_node_count": least, "total_max_node_count": pool.max_nodes}
    )
    return {"initial_node_count": least // len(pool.zones), "autoscaling": {**bounds, "location_policy": "ANY"}}


def _reservation_affinity(path: str | None) -> Args:
    if not path:
        return {"consume_reservation_type": "NO_RESERVATION"}
    reservation = offers.parse_reservation(path)
    parts = [
        f"projects/{reservation.project}/reservations/{reservation.name}" if reservation.project else reservation.name,
        *(["reservationBlocks", reservation.block] if reservation.block else []),
        *(["reservationSubBlocks", reservation.sub_block] if reservation.sub_block else []),
    ]
    key = "compute.googleapis.com/reservation-name"
    return {"consume_reservation_type": "SPECIFIC_RESERVATION", "key": key, "values": ["/".join(parts)]}
