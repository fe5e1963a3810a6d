"""A program of the Google Cloud components alone, for tests that have no use for Kubernetes objects."""

import asyncio
import contextvars

import pulumi
from pulumi.runtime import run_in_stack, settings

from gkenap.components import Cluster, ClusterArgs, Network, NetworkArgs, TeamAccess, TeamAccessArgs
from gkenap.components.checked_plan import CheckedPlan
from tests.program.mocked import Recorder


def build_cloud(plan, name="gkenap"):
    checked = CheckedPlan(plan)
    cluster = Cluster(name, ClusterArgs(checked, Network(name, NetworkArgs(checked))))
    TeamAccess(name, TeamAccessArgs(checked, cluster))


def record(program, mocks=None):
    """The Google Cloud resources that the program registers under mocks."""
    recorder = Recorder()
    recorder.mocks = mocks or recorder.mocks

    async def run():
        settings.reset_options()
        pulumi.runtime.set_mocks(recorder.mocks, "gkenap", "test", preview=False, monitor=recorder)
        settings.ROOT.set(None)
        await run_in_stack(program)

    contextvars.Context().run(asyncio.run, run())
    return [each for each in recorder.recorded if each.type.startswith("gcp:")]
