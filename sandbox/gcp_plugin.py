"""The stand-in `gcp` plugin that Pulumi starts. It passes each call to the sandbox's Cloud.

Arguments: the Cloud's URL, the CA's certificate, and a client certificate and its key.
"""

import json
import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

import grpc
import urllib3
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.struct_pb2 import Struct
from pulumi.runtime.proto import plugin_pb2, provider_pb2, provider_pb2_grpc, status_pb2

_POOL_PATIENCE_SECONDS = 120


def _plain(message: Any) -> Any:
    # Protobuf has only floats, and counts have to be integers.
    text = json.dumps(MessageToDict(message))
    return json.loads(text, parse_float=lambda number: int(n) if (n := float(number)).is_integer() else n)


def _struct(values: dict[str, Any]) -> Any:
    return ParseDict(values, Struct())


def _change(request: Any) -> dict[str, Any]:
    olds, news = _plain(request.olds), _plain(request.news)
    return {"urn": request.urn, "id": request.id, "olds": olds, "news": news, "ignore": list(request.ignoreChanges)}


def _partial_failure(identifier: str, state: dict[str, Any], reason: str) -> tuple[str, bytes]:
    """The real provider reports a failed update as a resource that exists but is not ready."""
    status = status_pb2.Status(code=grpc.StatusCode.UNKNOWN.value[0], message=reason)
    detail = provider_pb2.ErrorResourceInitFailed(id=identifier, properties=_struct(state), reasons=[reason])
    status.details.add().Pack(detail)
    return "grpc-status-details-bin", status.SerializeToString()


class Provider(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self, url: str, ca: str, cert: str, key: str) -> None:
        self._url = url
        self._pool = urllib3.PoolManager(maxsize=8, ca_certs=ca, cert_file=cert, key_file=key, retries=False)
        self._config: dict[str, Any] = {}

    def _ask(self, method: str, context: Any, **request: Any) -> Any:
        if urn := request.pop("urn", None):
            _, _, kinds, name = urn.split("::", 3)
            request |= {"type": kinds.rpartition("$")[2], "name": name}
        # The real provider waits out GKE's other operations for a pool, and for nothing else.
        deadline = time.monotonic() + (_POOL_PATIENCE_SECONDS if request.get("type", "").endswith(":NodePool") else 0)
        while True:
            reply = self._pool.request("POST", f"{self._url}/{method}", json=request | {"config": self._config})
            if not reply.data.endswith(b"failedPrecondition") or time.monotonic() >= deadline:
                break
            time.sleep(0.5)
        if reply.status != 200:
            if method == "update" and not request["preview"]:
                context.set_trailing_metadata([_partial_failure(request["id"], request["olds"], reply.data.decode())])
            context.abort(grpc.StatusCode.UNKNOWN, reply.data.decode())
        return reply.json()

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        return plugin_pb2.PluginInfo(version=version("pulumi-gcp"))

    def Configure(self, request: Any, context: Any) -> Any:
        self._config = _plain(request.args)
        return provider_pb2.ConfigureResponse(supportsPreview=True)

    def Check(self, request: Any, context: Any) -> Any:
        answer = self._ask("check", context, urn=request.urn, olds=_plain(request.olds), news=_plain(request.news))
        return provider_pb2.CheckResponse(inputs=_struct(answer["inputs"]))

    def Diff(self, request: Any, context: Any) -> Any:
        answer = self._ask("diff", context, **_change(request))
        detailed, response = answer["detailed"], provider_pb2.DiffResponse
        top_level = {path: re.split(r"[.\[]", path)[0] for path in detailed}
        return response(
            changes=response.DIFF_SOME if detailed else response.DIFF_NONE,
            diffs=sorted(set(top_level.values())),
            replaces=sorted({top_level[path] for path, kind in detailed.items() if kind.endswith("_REPLACE")}),
            deleteBeforeReplace=answer["delete_first"],
            detailedDiff={path: provider_pb2.PropertyDiff(kind=kind) for path, kind in detailed.items()},
            hasDetailedDiff=True,
        )

    def Create(self, request: Any, context: Any) -> Any:
        answer = self._ask("create", context, urn=request.urn, news=_plain(request.properties), preview=request.preview)
        return provider_pb2.CreateResponse(id=answer["id"], properties=_struct(answer["outputs"]))

    def Read(self, request: Any, context: Any) -> Any:
        if not (answer := self._ask("read", context, id=request.id)):
            return provider_pb2.ReadResponse()
        return provider_pb2.ReadResponse(
            id=answer["id"], properties=_struct(answer["outputs"]), inputs=_struct(answer["inputs"])
        )

    def Update(self, request: Any, context: Any) -> Any:
        answer = self._ask("update", context, **_change(request), preview=request.preview)
        return provider_pb2.UpdateResponse(properties=_struct(answer["outputs"]))

    def Delete(self, request: Any, context: Any) -> Any:
        self._ask("delete", context, urn=request.urn, id=request.id, olds=_plain(request.properties))
        return Empty()

    def Invoke(self, request: Any, context: Any) -> Any:
        answer = self._ask("invoke", context, type=request.tok, news=_plain(request.args))
        fields: dict[str, Any] = {"return": _struct(answer)}
        return provider_pb2.InvokeResponse(**fields)

    def Cancel(self, request: Any, context: Any) -> Any:
        return Empty()


def main() -> None:
    server = grpc.server(ThreadPoolExecutor(8))
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Provider(*sys.argv[1:5]), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    engine = os.getppid()
    # The engine normally kills its plugins, but cannot if it is killed itself.
    while os.getppid() == engine:
        server.wait_for_termination(1)


if __name__ == "__main__":
    main()
