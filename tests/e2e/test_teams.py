"""Quota, fallback and rights, with real Kueue and members' own credentials."""

import copy
import json

import pytest
import yaml

from tests.objects import user_jobset


def flavor_of(cluster, name):
    """The flavor that Kueue charged the job to, or None while it waits."""
    for workload in cluster.box.get("workloads", "--all-namespaces")["items"]:
        if workload["metadata"]["ownerReferences"][0]["name"] == name:
            admission = workload.get("status", {}).get("admission")
            return admission and admission["podSetAssignments"][0]["flavors"]["cpu"]
    return None


def await_refusal_of_quota(cluster, name):
    def considered():
        workloads = cluster.box.get("workloads", "--all-namespaces")["items"]
        own = [each for each in workloads if each["metadata"]["ownerReferences"][0]["name"] == name]
        return any(c["type"] == "QuotaReserved" for each in own for c in each.get("status", {}).get("conditions", []))

    cluster.box.until(considered, what=f"Kueue to consider {name}")
    assert flavor_of(cluster, name) is None


def test_a_class_gets_spot_and_then_on_demand_when_spot_is_out(cluster):
    cluster.submit("first", "--compute-class", "l4-cheap")
    cluster.reach("first", "Running")
    cluster.box.nap.fail("stockout", capacity="spot")
    cluster.submit("second", "--compute-class", "l4-cheap")
    cluster.reach("second", "Running")
    capacity = [cluster.node_labels(name)[0]["cloud.google.com/gke-provisioning"] for name in ("first", "second")]
    assert capacity == ["spot", "standard"]


@pytest.mark.parametrize(
    ("flavor", "hardware", "nodes"),
    [
        ("g2-standard-4", ["--compute-type", "g2-standard-4"], 4),
        ("g2-standard-8", ["--compute-type", "g2-standard-8"], 2),
        ("cpu-only", ["--compute-type", "n2-standard-8"], 2),
        ("n2-standard-32", ["--compute-type", "n2-standard-32"], 2),
        ("l4-cheap", ["--compute-class", "l4-cheap"], 2),
    ],
)
def test_a_full_flavor_runs_whole_and_spills_into_no_other(cluster, flavor, hardware, nodes):
    cluster.submit("full", *hardware, "--num-nodes", str(nodes))
    cluster.reach("full", "Running")
    cluster.submit("extra", *hardware)
    await_refusal_of_quota(cluster, "extra")
    assert flavor_of(cluster, "full") == flavor
    assert cluster.jobs()["extra"]["state"] == "Queued"


def test_a_team_borrows_and_the_owner_gets_its_quota_back(cluster, tmp_path):
    done = tmp_path / "done"
    until_done = f"until [ -e {done} ]; do sleep 0.2; done"
    borrowing = cluster.submit("borrower", "--num-nodes", "4", "--restarts", "0", team="speech", command=until_done)
    assert "borrowed" in borrowing.stderr
    cluster.reach("borrower", "Running")
    cluster.submit("owner", "--num-nodes", "2", command=until_done)
    cluster.reach("owner", "Running")
    assert cluster.jobs()["borrower"]["state"] == "Queued"
    done.touch()
    job = cluster.reach("borrower", "Succeeded")
    assert (job["restarts"], job["preemptions"]) == (0, 1)


def test_a_higher_priority_preempts_within_the_team(cluster):
    cluster.submit("others", "--compute-type", "h100-8", team="speech")
    cluster.submit("low", "--compute-type", "h100-8", "--priority", "low")
    cluster.reach("others", "Running")
    cluster.reach("low", "Running")
    cluster.submit("high", "--compute-type", "h100-8", "--priority", "high")
    cluster.reach("high", "Running")
    assert {name: job["state"] for name, job in cluster.jobs().items()} == {
        "others": "Running",
        "low": "Queued",
        "high": "Running",
    }


def test_a_priority_also_counts_beyond_the_guarantee_but_never_against_another_teams(cluster):
    cluster.submit("low", "--priority", "low")
    cluster.reach("low", "Running")
    cluster.submit("high", "--num-nodes", "4", "--priority", "high")
    cluster.reach("high", "Running")
    cluster.submit("owed", "--priority", "low", team="speech")
    cluster.reach("owed", "Running")
    await_refusal_of_quota(cluster, "high")


def test_a_member_has_the_teams_jobs_and_no_others(cluster):
    cluster.submit("theirs", team="speech")
    member = {"token": cluster.vision}
    shared = cluster.box.kubectl("get", "configmap", "gkenap-profile", "-n", "gkenap-system", "-o=yaml", **member)
    assert "example.com" not in shared.stdout
    cluster.submit("ours", "--wait", team=None, command="echo mine", **member)
    assert cluster.run("job", "logs", "ours", **member).stdout == "[0] mine\n"
    assert [job["name"] for job in json.loads(cluster.run("job", "list", "--json", **member).stdout)] == ["ours"]
    assert "no job theirs" in cluster.run("job", "cancel", "theirs", status=2, **member).stderr
    for verb in ("cancel", "logs"):
        denial = cluster.run("job", verb, "theirs", "--team", "speech", status=1, **member).stderr
        assert denial.startswith("error: permission denied") and denial.count("\n") == 1
    cluster.submit("intruder", team="speech", status=1, **member)
    cluster.run("job", "cancel", "ours", **member)
    assert [name for _, _, name in cluster.uids("jobsets")] == ["theirs"]


def test_a_member_cannot_change_quota_or_run_outside_the_queue(cluster):
    cluster.submit("full", "--num-nodes", "4")
    cluster.reach("full", "Running")
    workload = cluster.box.get("workloads", "-n", "team-vision")["items"][0]["metadata"]["name"]
    unsuspend = ["--type=merge", '--patch={"spec": {"suspend": false}}']
    for command in (
        ["run", "bare", "--image=busybox"],
        ["create", "job", "bare", "--image=busybox"],
        ["create", "deployment", "bare", "--image=busybox"],
        ["patch", "jobset", "full", *unsuspend],
        ["patch", "workload", workload, "--type=merge", '--patch={"spec": {"priority": 9999}}'],
        ["patch", "clusterqueue", "vision", "--type=merge", '--patch={"spec": {"cohortName": "x"}}'],
        ["delete", "localqueue", "default"],
        ["label", "namespace", "team-vision", "gkenap/team-"],
    ):
        result = cluster.box.kubectl(*command, "-n", "team-vision", token=cluster.vision, check=False)
        assert "forbidden" in result.stderr.lower(), command

    jobset = yaml.safe_load(cluster.submit("by-hand", "--dry-run").stdout)

    def create(change):
        edited = copy.deepcopy(jobset)
        change(edited, edited["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"])
        return cluster.box.kubectl("create", "-f", "-", input=json.dumps(edited), token=cluster.vision, check=False)

    owner = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "name": "full"}
    owner["uid"] = cluster.uids("jobsets")["JobSet", "team-vision", "full"]
    for change in (
        lambda job, pod: job["metadata"].update(ownerReferences=[owner | {"controller": True}]),
        lambda job, pod: pod["containers"][0].update(resources={}),
        lambda job, pod: pod["containers"][0].update(securityContext={"privileged": True}),
        lambda job, pod: pod["volumes"].append({"name": "host", "hostPath": {"path": "/"}}),
        lambda job, pod: pod.update(nodeName="any"),
    ):
        assert "gkenap-team-jobs" in create(change).stderr

    default = cluster.box.get("localqueue", "default", "-n", "team-speech")
    cluster.box.kubectl("delete", "localqueue", "default", "-n", "team-speech")
    unqueued = yaml.safe_load(cluster.submit("unqueued", "--dry-run", team="speech").stdout)
    unqueued |= {"metadata": {"name": "unqueued", "namespace": "team-speech"}}

    def refused():
        arguments = ("create", "--dry-run=server", "-f", "-")
        return cluster.box.kubectl(*arguments, input=json.dumps(unqueued), token=cluster.speech, check=False).stderr

    try:
        assert "must go through a queue" in cluster.box.until(refused, what="Kueue to forget the default queue")
    finally:
        del default["metadata"]["resourceVersion"]
        cluster.box.kubectl("create", "-f", "-", input=json.dumps(default))

    # With no queue label and suspend off, it is still queued behind the full quota.
    assert create(lambda job, pod: (job["metadata"].pop("labels"), job["spec"].update(suspend=False))).returncode == 0
    await_refusal_of_quota(cluster, "by-hand")
    assert cluster.pods("by-hand") == []

    def priorities():
        return sorted(each["spec"]["priority"] for each in cluster.box.get("workloads", "-n", "team-vision")["items"])

    # It names no priority, and so comes to rank as `low` does.
    cluster.box.until(lambda: priorities() == [100, 500], what="the recorder to raise its priority")


def test_a_jobset_keeps_the_quota_of_its_finished_jobs_which_a_restart_would_run_again(cluster):
    jobset = user_jobset("own", "team-vision", "l4-cheap")
    jobset["metadata"]["labels"]["kueue.x-k8s.io/priority-class"] = "high"
    (quick,) = jobset["spec"]["replicatedJobs"]
    quick["template"]["spec"]["template"]["spec"] |= {"nodeSelector": {}, "terminationGracePeriodSeconds": 1}
    slow = copy.deepcopy(quick) | {"name": "slow"}
    slow["template"]["spec"]["template"]["spec"]["containers"][0]["command"] = ["sleep", "600"]
    cluster.box.kubectl("create", "-f", "-", input=json.dumps(jobset | {"spec": {"replicatedJobs": [quick, slow]}}))

    def finished():
        groups = cluster.box.get("jobset", "own", "-n", "team-vision").get("status", {}).get("replicatedJobsStatus", [])
        return any(group["succeeded"] for group in groups)

    cluster.box.until(finished, what="one of its Jobs to finish")
    cluster.submit("next", "--compute-class", "l4-cheap")
    cluster.box.until(lambda: "waits for quota" in cluster.run("job", "inspect", "next").stdout, what="its turn")
    (workload,) = (each for each in cluster.box.get("workloads", "-A")["items"] if "-own-" in each["metadata"]["name"])
    assert not workload["status"].get("reclaimablePods")
