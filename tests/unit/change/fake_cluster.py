"""A World's objects behind a small Kubernetes API on loopback, with GKE's description of it beside them."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

from gkenap.profile import Connection

_GROUPS = {
    "v1": "Namespace Node PersistentVolume | Pod Secret ConfigMap PersistentVolumeClaim Service ServiceAccount",
    "apps/v1": "| Deployment StatefulSet DaemonSet ReplicaSet",
    "batch/v1": "| Job CronJob",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding | RoleBinding",
    "admissionregistration.k8s.io/v1": "MutatingWebhookConfiguration |",
    "apiregistration.k8s.io/v1": "APIService |",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition |",
    "cloud.google.com/v1": "ComputeClass |",
    "jobset.x-k8s.io/v1alpha2": "| JobSet",
    "kueue.x-k8s.io/v1beta2": "ClusterQueue Cohort ResourceFlavor WorkloadPriorityClass | LocalQueue Workload",
}
"""Each API version's kinds: those of the whole cluster, then those in namespaces."""
_NOT_FOUND = 404, {"message": "not found"}


def _plural(kind):
    return kind.lower() + ("es" if kind.endswith("s") else "s")


class FakeCluster(ThreadingHTTPServer):
    """`deleted` are the names that were deleted. A Workload outlives its job by `lingers` listings of Workloads."""

    def __init__(self, world, authority):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.socket = authority.server_context("cluster").wrap_socket(self.socket, server_side=True)
        self.world, self.deleted, self.tokens, self.lingers, self.status = world, [], [], 0, 200
        self.endpoint = f"127.0.0.1:{self.server_port}"
        self.connection = Connection(f"https://{self.endpoint}", authority.bundle)
        Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def answer(self, method, path, only_metadata):
        parts = path.strip("/").split("/")
        if self.status != 200:
            return self.status, {"message": "out of order"}
        if parts == ["version"]:
            return 200, {"gitVersion": self.world.version}
        if parts[0] == "apis" and len(parts) == 2:
            found = [version for version in _GROUPS if version.startswith(f"{parts[1]}/")]
            return (200, {"preferredVersion": {"groupVersion": found[0]}}) if found else _NOT_FOUND
        version, rest = ("v1", parts[2:]) if parts[0] == "api" else ("/".join(parts[1:3]), parts[3:])
        if version not in _GROUPS:
            return _NOT_FOUND
        of_cluster, namespaced = (kinds.split() for kinds in _GROUPS[version].split("|"))
        kinds = {_plural(kind): kind for kind in of_cluster + namespaced}
        if not rest:
            return 200, {"resources": [{"name": n, "kind": k, "namespaced": k in namespaced} for n, k in kinds.items()]}
        namespace, (plural, *name) = (rest[1], rest[2:]) if len(rest) > 2 else ("", rest)
        kind, objects = kinds[plural], self.world.objects
        if name:
            key = version.rpartition("/")[0], kind, namespace, name[0]
            if key not in objects:
                return _NOT_FOUND
            self.deleted += name if method == "DELETE" else []
            return 200, objects.pop(key) if method == "DELETE" else objects[key]
        if kind == "Workload" and self.deleted:
            self._let_go()
        items = [body for key, body in objects.items() if key.kind == kind and namespace in ("", key.namespace)]
        if only_metadata:
            version, kind, items = (
                "meta.k8s.io/v1",
                "PartialObjectMetadata",
                [{"metadata": i["metadata"]} for i in items],
            )
        return 200, {"apiVersion": version, "kind": f"{kind}List", "metadata": {}, "items": items}

    def _let_go(self):
        self.lingers -= 1
        for key in [key for key in self.world.objects if key.kind == "Workload"]:
            if self.lingers < 0 and key.name.removeprefix("jobset-") in self.deleted:
                del self.world.objects[key]


class FakeGoogle(ThreadingHTTPServer):
    """GKE's API, which describes each of `clusters` by its name. It takes any token but those in `expired`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.clusters, self.tokens, self.expired = {}, [], set()
        Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def answer(self, _method, path, _only_metadata):
        if self.tokens[-1] in self.expired:
            return 401, {"error": {"message": "Request had invalid authentication credentials."}}
        if not (cluster := self.clusters.get(path.rpartition("/")[2])):
            return 404, {"error": {"message": "Not found."}}
        authority = {"clusterCaCertificate": cluster.connection.certificate_authority_data}
        return 200, cluster.world.gke | {"endpoint": cluster.endpoint, "masterAuth": authority}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.tokens.append(self.headers.get("Authorization", "").removeprefix("Bearer "))
        only_metadata = "PartialObjectMetadata" in self.headers.get("Accept", "")
        status, reply = self.server.answer(self.command, urlsplit(self.path).path, only_metadata)
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_DELETE = do_GET

    def log_message(self, *_):
        pass
