"""The choice between a fixed pool and NAP's machines, made faster than the real Kueue reports on its queues."""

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
