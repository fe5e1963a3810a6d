"""Project roles for principals that may hold them for other reasons too."""

import pulumi
import pulumi_gcp as gcp

from gkenap.profile import ClusterInfo


def grant_in_project(
    name: str, cluster: ClusterInfo, role: str, member: pulumi.Input[str], opts: pulumi.ResourceOptions
) -> pulumi.Resource:
    """The condition always holds. It makes the binding this stack's own, so that destroy takes away no other."""
    return gcp.projects.IAMMember(
        name,
        project=cluster.project,
        role=role,
        member=member,
        condition={
            "title": f"gkenap {cluster.location}/{cluster.name}",
            "expression": 'request.time < timestamp("9999-01-01T00:00:00Z")',
        },
        opts=opts,
    )
