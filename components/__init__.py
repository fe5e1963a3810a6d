"""The Pulumi side of gkenap. Components only turn a plan into resources; docs/automation.md shows them in use."""

from gkenap.components.cluster import Cluster
from gkenap.components.installation import Installation
from gkenap.components.network import Network
from gkenap.components.platform import Platform
from gkenap.components.team_access import TeamAccess

__all__ = ["Cluster", "Installation", "Network", "Platform", "TeamAccess"]
