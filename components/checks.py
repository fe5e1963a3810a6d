"""Three resources that own nothing, and look at the live cluster at the right moment.

Pulumi state refers to the provider classes here by module and name, so they must keep both.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pulumi
from pulumi import dynamic

from gkenap.errors import GkenapError, Problem, Refused
from gkenap.profile import ClusterInfo, Connection

if TYPE_CHECKING:
    from gkenap.cluster.api import Api

Props = dict[str, Any]


def _api(props: Props) -> "Api":
    from gkenap.cluster.api import Api

    return Api(ClusterInfo(**props["cluster"]), Connection(**props["connection"]), patience=60)


def _inputs(props: Props) -> Props:
    return {name: value for name, value in props.items() if not name.startswith("__")}


@contextmanager
def _message_only() -> Iterator[None]:
    """Pulumi shows a provider's error with its traceback, and this process is the provider alone."""
    try:
        yield
    except GkenapError as error:
        sys.tracebacklimit = 0
        raise error from None


class _Check(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def act(self, olds: Props, news: Props) -> None:
        raise NotImplementedError

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        return dynamic.DiffResult(changes=_inputs(_olds) != _inputs(_news))

    def create(self, props: Props) -> dynamic.CreateResult:
        with _message_only():
            self.act({}, props)
        return dynamic.CreateResult("passed", _inputs(props))

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        with _message_only():
            self.act(_olds, _news)
        return dynamic.UpdateResult(_inputs(_news))


class SurveyProvider(_Check):
    def check(self, _olds: Props, _news: Props) -> dynamic.CheckResult:
        """Runs in previews too, so a refusal comes before any change. A new cluster is not known until `up`."""
        if not isinstance(_news["connection"], dict) or _inputs(_olds) == _inputs(_news):
            return dynamic.CheckResult(_news, [])
        from gkenap.cluster.survey import survey

        with _message_only():
            problems = survey(_api(_news), _olds if _olds.get("connection") == _news["connection"] else {}, _news)
        return dynamic.CheckResult(_news, [dynamic.CheckFailure("", str(problem)) for problem in problems])

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        changed = _inputs(_olds) != _inputs(_news)
        if not changed and _news["releases"]:
            from gkenap.cluster.survey import interrupted_releases

            with _message_only():
                changed = bool(interrupted_releases(_api(_news), _news["releases"]))
        return dynamic.DiffResult(changes=changed)

    def act(self, olds: Props, news: Props) -> None:
        if news["releases"]:
            from gkenap.cluster.survey import interrupted_releases

            api = _api(news)
            for record in interrupted_releases(api, news["releases"]):
                api.call("DELETE", record)


class GateProvider(_Check):
    def act(self, olds: Props, news: Props) -> None:
        from gkenap.cluster.webhook_probe import await_webhooks

        await_webhooks(_api(news), json.loads(news["probes"]), news["service"])


class GuardProvider(_Check):
    def act(self, olds: Props, news: Props) -> None:
        from gkenap.cluster.occupants import vacate

        leaving = set(olds.get("holders", [])) - set(news["holders"])
        if leaving and olds["connection"] == news["connection"]:
            vacate(_api(news), leaving, news["owner"])

    def delete(self, _id: str, _props: Props) -> None:
        from gkenap.cluster.occupants import vacate_for_destroy

        with _message_only():
            # Without a preview, Pulumi would delete all that is in a protected cluster before it refused.
            if _props["protected"]:
                fix = "run `pulumi config set --path cluster.deletion_protection false`, then `pulumi up`, then destroy"
                raise Refused(Problem("cluster.deletion_protection", "is true, so nothing was deleted", fix))
            vacate_for_destroy(lambda: _api(_props), _props["holders"], _props["owner"], _props["whole_cluster"])


class Survey(dynamic.Resource, module="gkenap", name="Survey"):
    """Comes before every object: refuses to take over others' objects, or to remove what still has jobs."""

    def __init__(self, name: str, props: Props, opts: pulumi.ResourceOptions) -> None:
        super().__init__(SurveyProvider(), name, props, opts)


class WebhookGate(dynamic.Resource, module="gkenap", name="WebhookGate"):
    """Is created once a dry run gets an answer from a webhook."""

    def __init__(self, name: str, props: Props, opts: pulumi.ResourceOptions) -> None:
        if isinstance(props["probes"], pulumi.Output):
            opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(additional_secret_outputs=["probes"]))
        super().__init__(GateProvider(), name, props, opts)


class Guard(dynamic.Resource, module="gkenap", name="Guard"):
    """Comes after every object, so it has the last word before any deletion, and is the first that destroy meets."""

    def __init__(self, name: str, props: Props, opts: pulumi.ResourceOptions) -> None:
        super().__init__(GuardProvider(), name, props, opts)
