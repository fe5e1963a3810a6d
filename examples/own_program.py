"""The components one by one, in a Pulumi program of your own: here with a Kubernetes resource added at the end."""

from pathlib import Path

import pulumi
import pulumi_kubernetes as kubernetes

from gkenap.components.change_check import ChangeCheck
from gkenap.components.cluster import Cluster
from gkenap.components.installation import Installation
from gkenap.components.network import Network
from gkenap.components.team_access import TeamAccess
from gkenap.config.load import Stack, parse_config
from gkenap.install.bundle import make_bundle
from gkenap.plan.build import LOCK_FILE, make_plan
from gkenap.sources.download import Downloads

config = {
    "project": pulumi.Config("gcp").require("project"),
    "cluster": {"name": "ml", "location": "us-central1-a"},
    "cluster_autoscaling": {"limits": []},
}
stack = Stack(pulumi.get_stack(), parse_config(config), Path.cwd())
plan = make_plan(stack.config)
downloads = Downloads(stack.folder / LOCK_FILE)
bundle = make_bundle(stack, plan, downloads)
downloads.save()

check = ChangeCheck("ml", plan, bundle)
plan = check.plan
cluster = Cluster("ml", plan, Network("ml", plan))
access = TeamAccess("ml", plan, cluster)
installed = Installation("ml", plan, bundle, cluster.connection, after=[cluster, access], check=check)
kubernetes.core.v1.Namespace("web", opts=pulumi.ResourceOptions(provider=installed.provider, depends_on=[installed]))
