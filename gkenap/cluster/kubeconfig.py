"""The kubeconfig of a GKE cluster. It names Google's auth plugin, so it never holds a token."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gkenap.profile import ClusterInfo, Connection

AUTH_PLUGIN = "gke-gcloud-auth-plugin"
AUTH_PLUGIN_HINT = f"install it with `gcloud components install {AUTH_PLUGIN}`"

Login = Sequence[str]
"""The auth plugin's arguments, which choose whose credentials it gives."""
GCLOUD_LOGIN: Login = ()
ADC_LOGIN: Login = ("--use_application_default_credentials",)


def is_there(file: Path) -> bool:
    """Whether a file or folder exists, as far as this user can tell."""
    # `Path.exists` raises inside a folder that may not be read, such as a colleague's home.
    return os.path.exists(file.expanduser())  # noqa: PTH110


def context_name(cluster: ClusterInfo) -> str:
    """The cluster's context, named as `gcloud container clusters get-credentials` names it."""
    return f"gke_{cluster.project}_{cluster.location}_{cluster.name}"


def gke_kubeconfig(cluster: ClusterInfo, connection: Connection, login: Login = GCLOUD_LOGIN) -> dict[str, Any]:
    """A kubeconfig with that one cluster."""
    name = context_name(cluster)
    # The DNS endpoint has a publicly trusted certificate, and no CA of its own.
    authority = connection.certificate_authority_data
    server = {"server": connection.server, **({"certificate-authority-data": authority} if authority else {})}
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": AUTH_PLUGIN,
        **({"args": list(login)} if login else {}),
        "installHint": AUTH_PLUGIN_HINT,
        "provideClusterInfo": True,
    }
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": server}],
        "users": [{"name": name, "user": {"exec": plugin}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }


def described_connection(described: dict[str, Any]) -> Connection | None:
    """The connection to a cluster as GKE's API describes it; None while it has no endpoint."""
    dns = described.get("controlPlaneEndpointsConfig", {}).get("dnsEndpointConfig", {})
    dns_endpoint = dns.get("endpoint") if dns.get("allowExternalTraffic") else None
    if not dns_endpoint and not described.get("endpoint"):
        return None
    authority = described.get("masterAuth", {}).get("clusterCaCertificate")
    return gke_connection(dns_endpoint, described.get("endpoint"), authority)


def gke_connection(dns_endpoint: str | None, ip_endpoint: str | None, authority: str | None) -> Connection:
    """The connection by the DNS endpoint if that is open to outside traffic, else by IP address."""
    if dns_endpoint:
        return Connection(server=f"https://{dns_endpoint}")
    return Connection(server=f"https://{ip_endpoint}", certificate_authority_data=authority or "")
