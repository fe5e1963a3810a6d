"""Where the job helper's calls to Google's REST APIs end, so that they never leave the machine."""

import json
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sandbox.api import Json
from sandbox.fleet import VERSION
from sandbox.pools import EFFECTS, Cluster, Pool
from sandbox.processes import in_background


class GoogleApi(ThreadingHTTPServer):
    """Denies everything, unless `viewer` is set: then it describes the cluster and its `operations`. Logs stay shut."""

    def __init__(self, cluster: Callable[[], Cluster]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.viewer = False
        self.operations: list[Json] = []
        self._cluster = cluster
        url = f"http://127.0.0.1:{self.server_address[1]}/"
        self.env = {f"CLOUDSDK_API_ENDPOINT_OVERRIDES_{service}": url for service in ("CONTAINER", "LOGGING")}
        in_background(self.serve_forever)

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, path: str) -> tuple[int, Json]:
        if self.viewer and path.endswith("/operations"):
            return 200, {"operations": self.operations} if self.operations else {}
        if self.viewer and path.endswith(f"/clusters/{self._cluster().name}"):
            return 200, _describe(self._cluster(), location=path.split("/")[-3])
        error = {"code": 403, "status": "PERMISSION_DENIED", "message": "The caller does not have permission"}
        return 403, {"error": error}


def _describe(cluster: Cluster, location: str) -> Json:
    limits = [{"resourceType": name, "maximum": str(int(most))} for name, most in cluster.limits.items()]
    defaults = {"diskSizeGb": cluster.disk_gib}
    nap = {"enableNodeAutoprovisioning": True, "resourceLimits": limits, "autoprovisioningNodePoolDefaults": defaults}
    return {
        "name": cluster.name,
        "location": location,
        "currentMasterVersion": VERSION,
        "autoscaling": nap if cluster.nap else {},
        "nodePools": [_describe_pool(pool) for pool in cluster.pools],
    }


def _describe_pool(pool: Pool) -> Json:
    effects = {effect: name for name, effect in EFFECTS.items()}
    taints = [taint | {"effect": effects[taint["effect"]]} for taint in pool.taints]
    scaling = {"enabled": True, "totalMinNodeCount": pool.minimum, "totalMaxNodeCount": pool.maximum}
    return {
        "name": pool.name,
        "locations": pool.zones,
        "config": {"machineType": pool.machine.name, "labels": pool.labels, "taints": taints},
        "autoscaling": scaling if pool.minimum < pool.maximum else {},
    }


class _Handler(BaseHTTPRequestHandler):
    server: GoogleApi

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.server.answer(self.path)
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass
