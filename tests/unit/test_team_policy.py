"""What the members' policies are made from, and when `up` applies them. tests/e2e/policy has what they decide."""

import json

import pytest

from gkenap.install.policy.cel import literal, message
from gkenap.install.policy.jobs import most_jobs_and_pods
from gkenap.install.teams import profile_objects, team_objects
from gkenap.kube.members import is_member
from gkenap.profile import parse_profile
from tests.stacks import bundle, limits, plan

TEAMS = {"vision": {"members": ["user:Ann@example.com"]}, "speech": {"members": ["group:speech@example.com"]}}


def test_data_is_written_with_dyn_only_where_types_differ():
    assert literal({"a": [1.0, 2.0], "b": [3.0]}) == '{"a":[1.0,2.0],"b":[3.0]}'
    assert literal([["x"], [1], []]) == '[dyn(["x"]),dyn([1]),dyn([])]'
    assert message('say "${a.find("x{2}")}" twice') == r'"say \"" + string(a.find("x{2}")) + "\" twice"'


def test_the_clusters_profile_has_no_address_and_members_still_find_their_team():
    profile = plan(teams=TEAMS).profile
    text = [*profile_objects(profile)][-1]["data"]["profile.json"]
    assert "example.com" not in text
    for teams in (profile.teams, parse_profile(text, "it").teams):
        for identities, own in (
            (["ann@example.com"], ["vision"]),
            (["bo", "Speech@example.com"], ["speech"]),
            ([""], []),
        ):
            assert [name for name, team in teams.items() if is_member(name, team.members, identities)] == own


@pytest.mark.usefixtures("small_mirror")
def test_rights_queues_and_the_profile_wait_for_the_policy(tmp_path):
    needs = {str(key): set(map(str, needed)) for key, needed in bundle(tmp_path, teams=TEAMS).order.needs.items()}
    for name in (
        "ClusterQueue.kueue.x-k8s.io/vision",
        "LocalQueue.kueue.x-k8s.io/team-vision/default",
        "RoleBinding.rbac.authorization.k8s.io/team-vision/gkenap-team-member",
        "ConfigMap/gkenap-system/gkenap-profile",
    ):
        assert "ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io/gkenap-team-jobs" in needs[name]


def test_a_jobset_may_be_as_large_as_the_hardware():
    jobs, pods = most_jobs_and_pods(plan(cluster_autoscaling=limits(("a3-highgpu-8g", 16000))).profile)
    assert jobs >= 2000 and pods >= 16000


def test_the_policy_of_a_very_large_stack_fits_in_an_object():
    pools = {f"pool-{index}": {"machine_type": "a2-highgpu-4g", "max_nodes": 2} for index in range(200)}
    teams = {f"team-with-a-long-name-{index}": {} for index in range(198)} | TEAMS
    (policy,) = [
        body["spec"]
        for body in team_objects(plan(node_pools=pools, teams=teams))
        if (body["kind"], body["metadata"]["name"]) == ("ValidatingAdmissionPolicy", "gkenap-team-jobs")
    ]
    assert len(json.dumps(policy)) < 2**19
    assert max(len(each["expression"]) for each in policy["variables"] + policy["validations"]) < 100_000
