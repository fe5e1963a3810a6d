"""The change check as a Pulumi resource, which the program waits for before it declares anything else."""

import asyncio
import uuid
from dataclasses import replace
from typing import Any

import pulumi
from pulumi import dynamic
from pulumi.runtime.sync_await import _sync_await

from gkenap.change.proposal import amended, propose
from gkenap.change.record import Proposal, Record, Steps, dumps, loads
from gkenap.components.checks import SurveyProvider
from gkenap.install.bundle import Bundle
from gkenap.plan.build import Plan
from gkenap.plan.context import mode_of
from gkenap.profile import Connection


class ChangeCheck(dynamic.Resource, module="gkenap", name="ChangeCheck"):
    """Holds the plan against the live cluster, and stops the run if it would lose anything.

    The constructor returns only once the check has passed, so construct it before all other components, and give them
    its `plan`. `connection` is that of a cluster which the stack does not create.
    """

    plan: Plan
    """The plan, with the names and limits that running jobs still need."""
    bundle: Bundle
    proposal: Proposal
    record: Record
    steps: Steps

    def __init__(
        self,
        name: str,
        plan: Plan,
        bundle: Bundle,
        connection: Connection | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        settings, run = plan.config.cluster, uuid.uuid4().hex
        by_kubeconfig = Connection(kubeconfig=settings.kubeconfig or "", context=settings.context or "")
        proposal = propose(plan, bundle, connection or by_kubeconfig)
        has_secrets = any(item.secret for item in bundle.items.values())
        inputs = {
            "proposal": pulumi.Output.secret(dumps(proposal)) if has_secrets else dumps(proposal),
            "run": run,
            "impersonate": pulumi.Config("gcp").get("impersonateServiceAccount") or "",
            "record": None,
            "steps": None,
        }
        # Format 1 of the state has the record in the Survey, a child of the Installation.
        installation = pulumi.create_urn(name, "gkenap:index:Installation", opts.parent if opts else None)
        survey = pulumi.Alias(type_="pulumi-python:dynamic/gkenap:Survey", parent=installation)
        own = pulumi.ResourceOptions(aliases=[survey], hide_diffs=["record", "unsettled", "steps", "run", "origin"])
        super().__init__(SurveyProvider(), name, inputs, pulumi.ResourceOptions.merge(opts, own))

        record, steps, last_run = _wait_for(*(getattr(self, name) for name in ("record", "steps", "run")))
        # Under mocks no check runs, and the inputs come back.
        self.record = loads(Record, record) if record else Record("", proposal.owner, proposal.place, proposal.objects)
        # When nothing changes, what comes back is from the run that last changed something.
        self.steps = loads(Steps, steps) if steps and last_run == run else Steps()
        self.plan = amended(plan, self.record)
        self.bundle = bundle if self.plan is plan else bundle.remake(self.plan)
        self.proposal = replace(proposal, objects=self.record.objects)
        if self.steps.summary:
            pulumi.log.info("\n".join(self.steps.summary), self)

    @classmethod
    def beside(
        cls,
        name: str,
        plan: Plan,
        bundle: Bundle,
        connection: pulumi.Output[dict[str, str]],
        opts: pulumi.ResourceOptions | None,
    ) -> "ChangeCheck":
        """The check for an Installation with these arguments, under the name that it has when it is made first."""
        (fields,) = [None] if mode_of(plan.config) == "new" else _wait_for(connection)
        sibling = pulumi.ResourceOptions(parent=opts.parent if opts else None)
        return cls(name, plan, bundle, Connection(**fields) if fields else None, sibling)


def _wait_for(*outputs: pulumi.Output[Any]) -> list[Any]:
    """Outputs as plain values, since they decide which resources exist.

    This blocks as Pulumi's own look-ups do. The function that does it is not public, so the `<4` pin does not cover it.
    """
    return list(_sync_await(asyncio.gather(*(output.future() for output in outputs))))
