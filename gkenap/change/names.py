"""The names that a team's ClusterQueues keep when the team is renamed. Running jobs hold a queue by its name."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count

from gkenap.change.record import Proposal
from gkenap.kube.fields import Json, merged
from gkenap.kube.kinds import CLUSTER_QUEUE, LOCAL_QUEUE
from gkenap.kube.objects import key_of


def lasting_names(teams: Mapping[str, str], earlier: Mapping[str, str]) -> dict[str, str]:
    """The name of each namespace's queues: the earlier one; else its team's, numbered if that is taken."""
    names = {namespace: earlier[namespace] for namespace in teams if namespace in earlier}
    taken = set(names.values())
    for namespace, team in teams.items():
        if namespace not in names:
            numbered = (name for n in count(2) if (name := f"{team}-{n}") not in {*taken, *teams.values()})
            names[namespace] = next(numbered) if team in taken else team
            taken.add(names[namespace])
    return dict(sorted(names.items()))


def renamed_queue(cluster_queue: str, names: Mapping[str, str]) -> str:
    """A generated ClusterQueue's name, `TEAM` or `TEAM.QUEUE`, with the team's lasting name from `names`."""
    team, dot, rest = cluster_queue.partition(".")
    return names.get(team, team) + dot + rest


def with_names(proposal: Proposal, names: Mapping[str, str]) -> Proposal:
    """The proposal as it will be applied, with the generated queues under their lasting names."""
    by_team = {team: names[namespace] for namespace, team in proposal.teams.items() if names[namespace] != team}
    if not by_team or proposal.profile.queueing != "generated":
        return proposal
    generated = {
        queue.cluster_queue: renamed_queue(queue.cluster_queue, by_team)
        for team in proposal.profile.teams.values()
        for queue in team.queues
    }

    def renamed(body: Json) -> Json:
        key, target = key_of(body), body["spec"].get("clusterQueue")
        if key.type == CLUSTER_QUEUE:
            return merged(body, {"metadata": {"name": generated.get(key.name, key.name)}})
        if key.type == LOCAL_QUEUE:
            return merged(body, {"spec": {"clusterQueue": generated.get(target, target)}})
        return body

    objects = [
        replace(each, name=generated.get(each.name, each.name)) if each.key.type == CLUSTER_QUEUE else each
        for each in proposal.objects
    ]
    return replace(proposal, objects=objects, specs=[renamed(body) for body in proposal.specs])
