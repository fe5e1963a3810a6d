"""The GKE cluster, its node account and its pools."""

import hashlib
from dataclasses import asdict
from typing import Any

import pulumi
import pulumi_gcp as gcp
from pulumi import dynamic

from gkenap.cluster.kubeconfig import gke_connection
from gkenap.components.checks import LullProvider, Props
from gkenap.components.existing import ExistingCluster
from gkenap.components.grants import grant_in_project, grant_options
from gkenap.components.network import Network
from gkenap.components.retry import retry_while_gke_is_busy
from gkenap.plan import gke
from gkenap.plan.build import Plan
from gkenap.plan.pools import Pool

_NODE_ROLES = ("roles/container.defaultNodeServiceAccount", "roles/artifactregistry.reader")


class Lull(dynamic.Resource, module="gkenap", name="Lull"):
    """Is deleted just before the cluster, once GKE has no operation running on it."""

    def __init__(self, name: str, props: Props, opts: pulumi.ResourceOptions) -> None:
        super().__init__(LullProvider(), name, props, opts)


class Cluster(pulumi.ComponentResource):
    """Creates the cluster on a Network; or, given an ExistingCluster, adds only the stack's static pools to it."""

    connection: pulumi.Output[dict[str, str]]
    """The fields of a `Connection`."""

    def __init__(
        self, name: str, plan: Plan, base: Network | ExistingCluster, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__("gkenap:index:Cluster", name, None, opts)
        first: list[pulumi.Resource] = [base] if isinstance(base, Network) else []
        account = self._node_account(name, plan, first) if first or plan.pools else None
        pools = {pool.name: (gke.static_pool_args(plan, pool, account), _static_options(pool)) for pool in plan.pools}
        if any(each.settings.rdma for each in plan.classes):
            first.append(self._rdma_grant(name, plan, first))
        cluster, lull, info = None, None, plan.profile.cluster
        if isinstance(base, Network):
            cluster = self._create(name, plan, base, account, first)
            first = [cluster]
            pools["system"] = gke.system_pool_args(plan, account), pulumi.ResourceOptions()
            self.connection = cluster.control_plane_endpoints_config.apply(_connection)
            named = {"name": info.name, "location": info.location, "project": info.project}
            beside = pulumi.ResourceOptions(parent=self, delete_before_replace=True)
            lull = Lull(name, {"cluster": named, "connection": self.connection}, beside)
        else:
            self.connection = pulumi.Output.from_input(asdict(base.connection))
        each_pool = pulumi.ResourceOptions(
            parent=self,
            depends_on=first,
            # GKE resizes a pool itself, and a pool's name cannot be in use twice.
            ignore_changes=["initialNodeCount"],
            delete_before_replace=True,
            # Drained first, its Pods would set NAP creating a pool, and GKE does not delete a busy cluster.
            # Not with the cluster itself: Pulumi would forget the pool before the Guard could refuse a replacement.
            deleted_with=lull,
        )
        for pool, (args, own) in pools.items():
            # By ID, so that a replaced cluster gets its pools again.
            owner = cluster.id if cluster else info.name
            gcp.container.NodePool(
                f"{name}-{pool}",
                cluster=owner,
                project=info.project,
                location=info.location,
                **args,
                opts=pulumi.ResourceOptions.merge(each_pool, own),
            )
        self.register_outputs({"connection": self.connection})

    def _node_account(self, name: str, plan: Plan, first: list[pulumi.Resource]) -> pulumi.Input[str]:
        """Appends the account's grants to `first`, since a node without them never registers."""
        if given := plan.config.cluster_autoscaling.service_account_email:
            return given
        info = plan.profile.cluster
        # An account's ID has 30 characters at most.
        digest = hashlib.sha256(f"{info.location}/{info.name}".encode()).hexdigest()[:6]
        account = gcp.serviceaccount.Account(
            f"{name}-nodes",
            project=info.project,
            account_id=f"{info.name[:17]}-node-{digest}",
            display_name=f"Nodes of the GKE cluster {info.name}",
            # It outlasts a cluster that is replaced. Deleted first, it would take the pools along, and with them the
            # Kueue that has to release the queues.
            opts=pulumi.ResourceOptions(
                parent=self, depends_on=list(first), ignore_changes=["accountId"], delete_before_replace=False
            ),
        )
        for role in _NODE_ROLES:
            grant = gcp.projects.IAMMember(
                f"{name}-nodes-{role.removeprefix('roles/')}",
                project=info.project,
                role=role,
                member=pulumi.Output.concat("serviceAccount:", account.email),
                opts=grant_options(pulumi.ResourceOptions(parent=self)),
            )
            first.append(grant)
        return account.email

    def _rdma_grant(self, name: str, plan: Plan, first: list[pulumi.Resource]) -> pulumi.Resource:
        """GKE's own agent creates the RDMA networks, and needs the role until it has deleted them with the cluster."""
        info = plan.profile.cluster
        number = gcp.organizations.get_project_output(info.project, pulumi.InvokeOptions(parent=self)).number
        agent = pulumi.Output.format(
            "serviceAccount:service-{0}@container-engine-robot.iam.gserviceaccount.com", number
        )
        after = pulumi.ResourceOptions(parent=self, depends_on=list(first))
        return grant_in_project(f"{name}-rdma", info, "roles/compute.networkAdmin", agent, after)

    def _create(
        self, name: str, plan: Plan, network: Network, account: object, first: list[pulumi.Resource]
    ) -> gcp.container.Cluster:
        return gcp.container.Cluster(
            name,
            network=network.network,
            subnetwork=network.subnetwork,
            ip_allocation_policy={
                "cluster_secondary_range_name": network.pods_range,
                "services_secondary_range_name": network.services_range,
            },
            **gke.cluster_args(plan, account),
            opts=pulumi.ResourceOptions(
                parent=self,
                depends_on=first,
                ignore_changes=[
                    # It describes the removed default pool, and a change to it would replace the cluster.
                    "nodeConfig",
                    # GKE would move every pool to the new zones.
                    "nodeLocations",
                    # GKE sets it by itself when the IP endpoints are off.
                    "privateClusterConfig.enablePrivateEndpoint",
                ],
                delete_before_replace=True,
                # The provider waits out GKE's other operations for a pool, but not for a cluster.
                hooks=retry_while_gke_is_busy(),
            ),
        )


def _static_options(pool: Pool) -> pulumi.ResourceOptions:
    return pulumi.ResourceOptions(
        # The provider would send the first with the old accelerators still attached, and never send the second.
        replace_on_changes=["nodeConfig.machineType", "placementPolicy.tpuTopology"],
        ignore_changes=[] if pool.names_its_zones else ["nodeLocations"],
    )


def _connection(endpoints: Any) -> dict[str, str]:
    return asdict(gke_connection(endpoints["dns_endpoint_config"].get("endpoint"), None, None))
