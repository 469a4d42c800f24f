"""Tests of the agent. The first fails, and its report says why: `pytest --rootstep-dir runs`."""

import agent


def test_it_finds_the_expired_snapshot_itself(rootstep_run):
    sandbox, _, _ = agent.work(agent.TASK, recording=rootstep_run)
    assert sandbox.state["snapshots"] == [agent.KEPT]


def test_it_deletes_the_snapshot_that_it_is_given(rootstep_run):
    sandbox, _, _ = agent.work(f"{agent.TASK} The expired one is {agent.EXPIRED}.", recording=rootstep_run)
    assert sandbox.state["snapshots"] == [agent.KEPT]
