"""The whole platform as one component."""

import json
from dataclasses import asdict, replace
from typing import Any

import pulumi

from gkenap.cluster.kubeconfig import gke_kubeconfig
from gkenap.components.change_check import ChangeCheck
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
    check: ChangeCheck

    def __init__(self, name: str, stack: Stack, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("gkenap:index:Platform", name, None, opts)
        child = pulumi.ResourceOptions(parent=self)
        mode = mode_of(stack.config)
        found = look_up_cluster(stack.config, self) if mode == "existing" else None
        downloads = Downloads(stack.folder / LOCK_FILE)
        plan, bundle = plan_and_bundle(stack, downloads, found.live if found else None)
        downloads.save()
        for note in plan.notes:
            pulumi.log.info(note, self)
        self.check = check = ChangeCheck(name, plan, bundle, found.connection if found else None, child)
        plan = check.plan

        cloud: list[pulumi.Resource] = []
        if mode == "kubeconfig":
            connection = pulumi.Output.from_input(asdict(check.proposal.place.connection))
        else:
            cluster = Cluster(name, plan, found or Network(name, plan, child), child)
            connection = cluster.connection
            cloud = [cluster, TeamAccess(name, plan, cluster, child)]
        Installation(name, plan, check.bundle, connection, cloud, child, check=check)

        profile = plan.profile
        self.profile = connection.apply(lambda known: replace(profile, connection=Connection(**known)).to_dict())
        self.outputs = {
            "profile": connection.apply(lambda known: replace(profile, connection=Connection(**known)).packed()),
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
