"""Sweeps and chains in the shared stack, as plain members use them. No client stays to drive them."""

import json
from collections import Counter

import pytest

from gkenap import Failed, Job, Jobs, Refused, Target

SMALL = {"compute_type": "g2-4", "image": "busybox", "grace_period": "1s", "gke_nap_provisioning": "spot"}


@pytest.fixture
def jobs(cluster, monkeypatch):
    monkeypatch.setenv("GKENAP_SANDBOX_TOKEN", cluster.vision)
    return Jobs(Target(profile=cluster.profile))


def lines(file):
    return file.read_text().splitlines() if file.exists() else []


def admitted(box):
    """The points that have quota or have been let into the queue, and have not ended."""
    found = box.get("jobsets", "-n", "team-vision", "-l=gkenap/sweep,kueue.x-k8s.io/queue-name!=gkenap.held")["items"]
    return [each for each in found if not each.get("status", {}).get("terminalState")]


def test_a_sweep_keeps_its_cap_through_losses_and_lets_a_teammate_in(cluster, jobs, tmp_path):
    box, log, gate = cluster.box, tmp_path / "log", tmp_path / "gate"
    # Points 10 to 13 stay until the gate opens, and so fill the cap, and all the machines.
    script = f'echo "start $A$B" >>{log}; case $A$B in 1[0-3]) until [ -e {gate}$B ]; do sleep 0.1; done; esac; echo "done $A$B" >>{log}; echo "result $A$B"'
    flags = ["--sweep", "A=0,1,2,3,4", "--sweep", "B=0,1,2,3,4,5,6,7,8,9", "--max-parallel", "4"]
    flags += ["--gke-nap-provisioning", "spot", "--grace-period", "1s"]
    told = cluster.submit("grid", *flags, command=script, token=cluster.vision).stdout
    assert "Submitted 50 points of grid, 4 at a time" in told
    sweep, most = jobs.get("grid"), []

    def until(predicate, what):
        box.until(lambda: most.append(len(admitted(box))) or predicate(), 180, what)

    until(lambda: {f"start 1{b}" for b in range(4)} <= set(lines(log)), "the slow points to start")
    listed = [("grid", "50 points: 4 running, 36 queued, 10 succeeded")]
    until(lambda: [(job.name, job.reason) for job in jobs.list()] == listed, "the sweep to be listed as one")
    assert jobs.inspect("grid-20").verdict.cause == "waits-its-turn"
    box.kill_controller("recorder")
    for name in ("grid-10", "grid-11"):
        box.nap.preempt(cluster.pods(name)[0]["spec"]["nodeName"])
    until(lambda: all(lines(log).count(f"start {point}") == 2 for point in (10, 11)), "the lost points to start again")

    teammate = box.token_for("other-member@example.com", ["vision@example.com"])
    cluster.submit("quick", "--gke-nap-provisioning", "spot", command=f"echo teammate >>{log}", token=teammate)
    box.until(lambda: "quota" in jobs.status("quick").reason, what="the teammate's job to wait")
    assert "vision-member@example.com's" in cluster.run("job", "cancel", "grid", token=teammate, status=2).stderr
    with pytest.raises(Failed, match="has a sweep grid, which has not ended"):
        jobs.submit(Job("grid", command="true", **SMALL))
    assert [job.name for job in jobs.list(mine=True)] == ["grid"]
    (tmp_path / "gate0").touch()
    until(lambda: "teammate" in lines(log), "the teammate's job to run")
    assert lines(log)[lines(log).index("done 10") + 1] == "teammate"

    for b in range(1, 4):
        (tmp_path / f"gate{b}").touch()
    until(lambda: sum(line.startswith("done") for line in lines(log)) == 50, "all points to end")
    status = sweep.wait("1m")
    assert (status.state, status.counts, status.preemptions, max(most)) == ("Succeeded", {"succeeded": 50}, 2, 4)
    assert Counter(line for line in lines(log) if line.startswith("done")) == {f"done {n:02}": 1 for n in range(50)}
    running = set()
    for word, _, point in (line.partition(" ") for line in lines(log)):
        running = running | {point} if word == "start" else running - {point}
        assert len(running) <= 4
    assert "Nothing to add" in cluster.submit("grid", *flags, command=script, token=cluster.vision).stdout
    assert jobs.submit(Job("grid", command="true", **SMALL)).wait("1m").state == "Succeeded"


def test_a_chain_runs_in_order_stops_at_a_failure_and_goes_on_after_a_rerun(cluster, jobs, tmp_path):
    log, gate, mended = tmp_path / "log", tmp_path / "gate", tmp_path / "mended"
    jobs.submit(Job("fetch", command=f"until [ -e {gate} ]; do sleep 0.1; done; echo fetch >>{log}", **SMALL))
    tune = f"echo lr $LR; [ $LR = 1 -o -e {mended} ] && echo tune >>{log}"
    jobs.submit(Job("tune", command=tune, sweep={"LR": [1, 2]}, after="fetch", **SMALL))
    report = jobs.submit(Job("report", command=f"echo $WORD >>{log}", env={"WORD": "report"}, after="tune", **SMALL))
    cluster.reach("fetch", "Running")
    assert [job.reason for job in jobs.list() if job.name != "fetch"] in (
        ["2 points: 2 queued (after fetch)", "after tune"],
        ["after tune", "2 points: 2 queued (after fetch)"],
    )
    with pytest.raises(Refused, match="tune would wait for report, which waits for tune"):
        jobs.submit(Job("tune", command=tune, sweep={"LR": [1, 2, 3]}, after="report", **SMALL))
    workloads = cluster.box.get("workloads", "-n", "team-vision")["items"]
    assert sum("admission" in each.get("status", {}) for each in workloads) == 1
    gate.touch()
    assert (report.wait("2m").state, report.status().reason, report.status().started) == (
        "Failed",
        "tune-1 failed",
        None,
    )
    assert cluster.run("job", "wait", "tune", token=cluster.vision, status=1)
    assert lines(log) == ["fetch", "tune"]
    assert cluster.run("job", "logs", "-f", "tune", token=cluster.vision, status=1).stdout.splitlines() == [
        "[tune-0/0] lr 1",
        "[tune-1/0] lr 2",
    ]
    with pytest.raises(Refused, match="tune will not succeed"):
        jobs.rerun("report")

    mended.touch()
    report.cancel()
    assert "Submitted 1 point of tune" in cluster.run("job", "rerun", "tune", token=cluster.vision).stdout
    assert "give --env WORD=... again" in cluster.run("job", "rerun", "report", token=cluster.vision, status=2).stderr
    cluster.run("job", "rerun", "report", "--env", "WORD=again", "--wait", token=cluster.vision)
    assert lines(log) == ["fetch", "tune", "tune", "again"]
    points = json.loads(cluster.run("job", "list", "--sweep", "tune", "--json", token=cluster.vision).stdout)
    assert [(each["point"], each["state"]) for each in points] == [({"LR": n}, "Succeeded") for n in "12"]

    jobs.submit(Job("long", command="sleep 600", sweep={"N": range(6)}, max_parallel=1, **SMALL))
    jobs.submit(Job("later", command="true", after="long", **SMALL))
    cluster.run("job", "cancel", "--mine", token=cluster.vision)
    assert (jobs.status("long").counts, jobs.status("later").state) == ({"cancelled": 6}, "Cancelled")


def test_a_held_jobset_is_judged_by_the_queue_that_it_will_enter(cluster, jobs):
    manifest = jobs.check(Job("sly", command="true", after="other", team="vision", **SMALL)).manifest
    for queue, allowed in (("default", True), ("a100s", False), ("", False), ("gkenap.held", False)):
        manifest["metadata"]["annotations"]["gkenap/queue"] = queue
        sent = cluster.box.kubectl(
            "create", "--dry-run=server", "-f-", input=json.dumps(manifest), token=cluster.vision, check=False
        )
        assert (sent.returncode == 0, "gkenap-team-jobs" in sent.stderr) == (allowed, not allowed), sent.stderr
