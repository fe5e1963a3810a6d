"""A script that runs Pulumi many times in one process."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import Context

import grpc
import pytest
from google.protobuf.empty_pb2 import Empty
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc
from pulumi.runtime.settings import Settings

import gkenap.components.automation  # noqa: F401 (It sets up Pulumi's connections.)

# A socket's name can be used again at will, where another process might take a port.
ADDRESS = "unix:engine"


class Engine(engine_pb2_grpc.EngineServicer):
    def Log(self, request, context):
        return Empty()


def connect():
    """As an inline program does at the start of each run."""
    return Context().run(lambda: Settings("project", "stack", engine=ADDRESS).engine)


def test_a_run_reaches_its_engine_at_an_address_where_an_earlier_run_found_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    earlier = connect()
    with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
        earlier.Log(engine_pb2.LogRequest())
    server = grpc.server(ThreadPoolExecutor(1))
    engine_pb2_grpc.add_EngineServicer_to_server(Engine(), server)
    server.add_insecure_port(ADDRESS)
    server.start()
    try:
        assert connect().Log(engine_pb2.LogRequest()) == Empty()
    finally:
        server.stop(0)
