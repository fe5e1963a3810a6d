"""From a kind to its URL, by asking the cluster."""

from gkenap.cluster.api import Api, path
from gkenap.kube.fields import Json


class Discovery:
    """The kinds that a cluster serves. Each API version is asked for once."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._served: dict[str, dict[str, Json]] = {}

    def url(self, api_version: str, kind: str, namespace: str = "", name: str = "") -> str | None:
        """The URL of an object or of a kind; None if the cluster does not serve the kind."""
        if api_version not in self._served:
            listing = self._api.find(path(api_version, "").rstrip("/")) or {"resources": []}
            self._served[api_version] = {each["kind"]: each for each in listing["resources"] if "/" not in each["name"]}
        resource = self._served[api_version].get(kind)
        return (
            path(api_version, resource["name"], namespace if resource["namespaced"] else "", name) if resource else None
        )
