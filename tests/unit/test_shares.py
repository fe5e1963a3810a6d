"""Ties in the teams' shares take turns."""

import random
from collections import Counter

import pytest

from gkenap.plan.shares import divide, take_turns
from tests.stacks import limits, plan

MACHINES = ("a3-highgpu-8g", "a3-megagpu-8g", "a2-ultragpu-8g")


def guarantees(*teams):
    profile = plan(
        cluster_autoscaling=limits(*((name, 16) for name in MACHINES)), teams={name: {} for name in teams}
    ).profile
    return {
        name: [team.queues[0].quotas[machine].guaranteed.get("nvidia.com/gpu", 0) for machine in MACHINES]
        for name, team in profile.teams.items()
    }


def dealt(counts, weights):
    divisions = {flavor: divide(count, weights) for flavor, count in counts.items()}
    return {flavor: divisions[flavor].settled(winners) for flavor, winners in take_turns(divisions).items()}


def sample(seed):
    draw = random.Random(seed)
    teams = [f"team-{number}" for number in draw.sample(range(1000), draw.randint(2, 7))]
    return draw, {f"flavor-{number}": draw.randint(0, 9) for number in range(draw.randint(1, 6))}, teams


def test_three_teams_each_get_two_of_six_machines():
    assert [sum(each) for each in guarantees("a", "b", "c").values()] == [16, 16, 16]


@pytest.mark.parametrize("seed", range(4))
def test_teams_with_the_same_share_end_up_within_one_machine(seed):
    for draw, counts, teams in map(sample, range(100 * seed, 100 * seed + 100)):
        weights = {team: draw.choice([1, 1, 1, 2, 0.5]) for team in teams}
        parts = dealt(counts, weights)
        assert parts == dealt(dict(reversed(counts.items())), dict(reversed(weights.items())))
        for flavor, count in counts.items():
            assert sum(parts[flavor].values()) == count
            assert all(abs(parts[flavor][team] - count * weights[team] / sum(weights.values())) < 1 for team in teams)
        for weight in set(weights.values()):
            totals = [sum(each[team] for each in parts.values()) for team in teams if weights[team] == weight]
            assert max(totals) - min(totals) <= 1


def test_a_new_team_moves_little_beyond_what_it_gets():
    moved = Counter()
    for _, counts, teams in map(sample, range(400)):
        before, after = (dealt(counts, dict.fromkeys(each, 1)) for each in (teams, [*teams, "new"]))
        moved["to it"] += sum(parts["new"] for parts in after.values())
        between = sum(max(0, after[flavor][team] - before[flavor][team]) for flavor in counts for team in teams)
        moved["between others"] += between
        lost = [sum(before[flavor][team] - after[flavor][team] for flavor in counts) for team in teams]
        assert max(lost) - min(lost) <= 2
    assert moved["between others"] < moved["to it"] / 10
