"""A Pulumi program of your own: a VPC before the platform, and a Kubernetes resource after it."""

import pulumi
import pulumi_gcp as gcp
import pulumi_kubernetes as kubernetes

from gkenap.components import Platform, PlatformArgs

vpc = gcp.compute.Network("vpc", name="ml", auto_create_subnetworks=False)
nodes = gcp.compute.Subnetwork("nodes", name="ml", network=vpc.id, region="us-central1", ip_cidr_range="10.120.0.0/22")
router = gcp.compute.Router("nat", network=vpc.id, region="us-central1")
nat = gcp.compute.RouterNat(
    "nat",
    router=router.name,
    region="us-central1",
    nat_ip_allocate_option="AUTO_ONLY",
    source_subnetwork_ip_ranges_to_nat="ALL_SUBNETWORKS_ALL_IP_RANGES",
)

cluster = {"name": "ml", "location": "us-central1-a", "network": {"name": vpc.id, "subnetwork": nodes.id}}
config: dict[str, object] = {"project": gcp.config.project, "cluster": cluster, "cluster_autoscaling": {"limits": []}}
platform = Platform("ml", PlatformArgs(config), pulumi.ResourceOptions(depends_on=[nat]))

kubernetes.core.v1.Namespace("web", opts=pulumi.ResourceOptions(provider=platform.provider, depends_on=[platform]))
pulumi.export("profile", platform.outputs["profile"])
