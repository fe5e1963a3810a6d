"""The whole platform as one component."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pulumi

from gkenap.cluster.kubeconfig import AUTH_PLUGIN, AUTH_PLUGIN_HINT, gke_kubeconfig
from gkenap.components.cluster import Cluster
from gkenap.components.existing import look_up_cluster
from gkenap.components.installation import Installation
from gkenap.components.network import Network
from gkenap.components.team_access import TeamAccess
from gkenap.config.load import Stack
from gkenap.install.bundle import plan_and_bundle
from gkenap.plan.build import LOCK_FILE
from gkenap.plan.context import mode_of
from gkenap.profile import Connection
from gkenap.sources.download import Downloads


class Platform(pulumi.ComponentResource):
    """Plans the stack, and raises `Refused` before it creates anything if the plan is not sound."""

    profile: pulumi.Output[dict[str, Any]]
    outputs: dict[str, Any]

    def __init__(self, name: str, stack: Stack, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("gkenap:index:Platform", name, None, opts)
        child = pulumi.ResourceOptions(parent=self)
        settings, mode = stack.config.cluster, mode_of(stack.config)
        found = look_up_cluster(stack.config, self) if mode == "existing" else None
        downloads = Downloads(stack.folder / LOCK_FILE)
        plan, bundle = plan_and_bundle(stack, downloads, found.live if found else None)
        downloads.save()
        for note in plan.notes:
            pulumi.log.info(note, self)
        if mode != "kubeconfig" and not shutil.which(AUTH_PLUGIN):
            pulumi.log.warn(f"{AUTH_PLUGIN} is not on PATH, so `up` will stop at the cluster: {AUTH_PLUGIN_HINT}", self)

        cloud: list[pulumi.Resource] = []
        if mode == "kubeconfig":
            file = str(stack.folder / Path(settings.kubeconfig).expanduser()) if settings.kubeconfig else ""
            connection = pulumi.Output.from_input(asdict(Connection(kubeconfig=file, context=settings.context or "")))
        else:
            cluster = Cluster(name, plan, found or Network(name, plan, child), child)
            connection = cluster.connection
            cloud = [cluster, TeamAccess(name, plan, cluster, child)]
        Installation(name, plan, bundle, connection, cloud, child)

        profile = plan.profile
        self.profile = connection.apply(lambda known: replace(profile, connection=Connection(**known)).to_dict())
        self.outputs = {
            "profile": self.profile,
            "cluster_name": profile.cluster.name,
            "location": profile.cluster.location,
            "project": profile.cluster.project,
            "limits": profile.limits,
            "namespaces": {team.name: team.namespace for team in profile.teams.values()},
        }
        if mode != "kubeconfig":
            self.outputs["kubeconfig"] = connection.apply(
                lambda known: json.dumps(gke_kubeconfig(profile.cluster, Connection(**known)))
            )
        self.register_outputs({})
