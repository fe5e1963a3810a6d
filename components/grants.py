"""Grants of Google Cloud roles, made so that removing one takes away no access that is still wanted."""

import pulumi
import pulumi_gcp as gcp

from gkenap.profile import ClusterInfo


def grant_options(opts: pulumi.ResourceOptions) -> pulumi.ResourceOptions:
    """A grant and its replacement can be one binding to Google, which deleting the old grant last would remove."""
    return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(delete_before_replace=True))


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
        opts=grant_options(opts),
    )
