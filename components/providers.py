"""What our dynamic providers share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from pulumi import dynamic
from pulumi.output import Unknown

from gkenap.errors import GkenapError
from gkenap.garbage import collect_seldom
from gkenap.profile import ClusterInfo, Connection

if TYPE_CHECKING:
    from gkenap.cluster.api import Api

Props = dict[str, Any]


def api_of(props: Props) -> "Api":
    """The client of the cluster that a resource's inputs lead to."""
    from gkenap.change.identity import connect
    from gkenap.change.record import Place

    connection = Connection(**props["connection"])
    place = Place("existing" if connection.server else "kubeconfig", ClusterInfo(**props["cluster"]), connection)
    return connect(place, connection, props.get("login", []))


def inputs_of(props: Props, *but: str) -> Props:
    """The inputs without Pulumi's own, and without these."""
    return {name: value for name, value in props.items() if not name.startswith("__") and name not in but}


@contextmanager
def message_only() -> Iterator[None]:
    """Hides an error's traceback, which Pulumi would show. This process runs nothing but the provider."""
    try:
        yield
    except GkenapError as error:
        sys.tracebacklimit = 0
        raise error from None


class Provider(dynamic.ResourceProvider):
    """A provider that acts when its resource is created, and when its inputs change."""

    serialize_as_secret_always = False

    def configure(self, req: dynamic.ConfigureRequest) -> None:
        collect_seldom()

    def act(self, olds: Props, news: Props) -> None:
        raise NotImplementedError

    def has_changed(self, olds: Props, news: Props) -> bool:
        return inputs_of(olds) != inputs_of(news)

    def check(self, _olds: Props, _news: Props) -> dynamic.CheckResult:
        """Keeps a connection that a preview does not know from looking, in `diff`, like a cluster that goes."""
        is_unknown = isinstance(_news.get("connection"), Unknown)
        return dynamic.CheckResult(_news | {"connection": "not known yet"} if is_unknown else _news, [])

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        # Before it deletes a cluster, Pulumi asks what has to go first by making all that comes from it unknown.
        if isinstance(_news.get("connection"), Unknown):
            return dynamic.DiffResult(changes=True, replaces=["connection"])
        with message_only():
            return dynamic.DiffResult(changes=self.has_changed(_olds, _news))

    def create(self, props: Props) -> dynamic.CreateResult:
        with message_only():
            self.act({}, props)
        return dynamic.CreateResult("passed", inputs_of(props))

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        with message_only():
            self.act(_olds, _news)
        return dynamic.UpdateResult(inputs_of(_news))
