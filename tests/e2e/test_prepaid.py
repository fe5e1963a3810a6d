"""The choice between a fixed pool and NAP's machines, made faster than the real Kueue reports on its queues."""

import json

from gkenap import Job, Jobs


def test_a_script_fills_the_pool_before_it_buys_and_goes_back_to_it(rig):
    rig.stack(node_pools={"ours": {"machine_type": "g2-standard-4", "nodes": 3}}).up()
    jobs = Jobs()

    def submit(name, nodes, **flags):
        job = Job(name, image="busybox", command="sleep 600", compute_type="g2-4", num_nodes=nodes, **flags)
        return jobs.submit(job)

    def is_in_pool(job):
        return "pool ours" in str(job.placement)

    three = [submit("first", 2), submit("second", 2), submit("third", 1)]
    assert [*map(is_in_pool, three)] == [True, False, True]
    for job in three:
        rig.reach(job.name, "Running")
    three[0].cancel()
    assert is_in_pool(submit("grid", 1, sweep={"SEED": [1, 2]}))
    assert not is_in_pool(submit("beside", 1))
    assert is_in_pool(submit("report", 2, after=["grid"]))
    rig.box.until(lambda: jobs.status("grid").counts == {"running": 2}, 120, "both points to run")


def test_members_of_two_teams_borrow_the_pool_take_it_back_and_then_buy(rig):
    teams = {name: {"members": [f"user:{name}@example.com"], "share": 1} for name in ("vision", "speech")}
    profile = rig.stack(teams=teams, node_pools={"ours": {"machine_type": "g2-standard-4", "nodes": 2}}).up()
    (rig.folder / "profile.json").write_text(json.dumps(profile.to_dict()))

    def submit(name, team):
        done = rig.submit(name, team=team, token=rig.box.token_for(f"{team}@example.com"))
        return done.stdout + done.stderr

    def holders():
        queues = rig.box.get("clusterqueues")["items"]
        counts = {each["metadata"]["name"]: each.get("status", {}).get("reservingWorkloads") for each in queues}
        return {name: count for name, count in counts.items() if count}

    assert "pool ours" in submit("own", "vision")
    assert "pool ours" in submit("borrowed", "vision")
    rig.box.until(lambda: holders() == {"vision.ours": 2}, what="Kueue to report both")
    assert "preempts a borrower" in submit("owed", "speech")
    rig.box.until(lambda: holders() == {"vision.ours": 1, "speech.ours": 1}, 120, "the share to go back")
    assert "ours has no room" in submit("bought", "speech")
    rig.box.until(lambda: holders() == {"vision.ours": 1, "speech.ours": 1, "speech": 1}, what="NAP's quota")
