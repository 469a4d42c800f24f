import random

import pytest
from scipy import stats

from rootstep.insights import noise
from rootstep.insights.noise import Split, adjusted, p_value


@pytest.mark.parametrize(
    "split", [Split(0, 4, 4, 4), Split(3, 10, 9, 12), Split(40, 50, 2, 7), Split(2, 4, 2, 4)]
)
def test_one_task_is_fishers_test(split):
    table = [
        [split.before, split.before_trials - split.before],
        [split.after, split.after_trials - split.after],
    ]
    tail = min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater"))
    assert p_value([split]) == pytest.approx(min(1, 2 * tail))


def test_one_trial_a_task_is_mcnemars_test():
    splits = [Split(0, 1, 1, 1)] * 12 + [Split(1, 1, 0, 1)] * 3 + [Split(1, 1, 1, 1), Split(0, 1, 0, 1)] * 40
    assert p_value(splits) == pytest.approx(stats.binomtest(12, 15).pvalue)


def test_more_trials_of_a_hard_task_are_no_regression():
    assert p_value([Split(2, 2, 20, 20), Split(0, 20, 0, 2)]) == 1


def test_the_approximation_for_many_tasks_agrees(monkeypatch):
    splits = [Split(1, 4, 2, 3)] * 100 + [Split(3, 4, 1, 3)] * 80
    exact = p_value(splits)
    monkeypatch.setattr(noise, "_MOST_EXACT", 0)
    assert p_value(splits) == pytest.approx(exact, rel=0.05)


def test_versions_that_are_alike_seldom_differ_and_a_real_change_is_found():
    chance = random.Random(0)

    def alarms(worsening):
        def failures(rate):
            return sum(chance.random() < rate for _ in range(4))

        rates = [chance.random() ** 2 for _ in range(40)]
        experiments = ([Split(failures(r), 4, failures(r + worsening), 4) for r in rates] for _ in range(300))
        return sum(p_value(splits) <= 0.05 for splits in experiments) / 300

    assert alarms(0) <= 0.05
    assert alarms(0.2) > 0.9


def test_adjustment():
    p_values = [0.04, 0.001, 0.9, 0.03, 0.03]
    assert adjusted(p_values) == pytest.approx(stats.false_discovery_control(p_values))
