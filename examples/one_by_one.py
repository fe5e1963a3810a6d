"""The components one by one, which is what `Platform` does."""

import pulumi

from gkenap import components as gkenap

config = {
    "project": pulumi.Config("gcp").require("project"),
    "cluster": {"name": "ml", "location": "us-central1-a"},
    "cluster_autoscaling": {"limits": []},
}
check = gkenap.ChangeCheck("ml", gkenap.ChangeCheckArgs(config))
network = gkenap.Network("ml", gkenap.NetworkArgs(check.plan))
cluster = gkenap.Cluster("ml", gkenap.ClusterArgs(check.plan, network))
access = gkenap.TeamAccess("ml", gkenap.TeamAccessArgs(check.plan, cluster))
gkenap.Installation("ml", gkenap.InstallationArgs(check, cluster, after=[access]))
