"""The cases in this folder, asked once and kept as subscriptions."""

import pytest

from harness import cases

each_case = pytest.mark.parametrize("case", cases.read_all(), ids=lambda case: case.evaluation.name)


@each_case
def test_query(case, pool):
    case.evaluation.run_once(pool.take(*case.flags))


@each_case
def test_subscription(case, pool, record_property):
    strategy, full = case.evaluation.run_subscribed(pool.take(*case.flags))
    record_property("strategy", strategy)
    assert strategy == case.strategy
    case.evaluation.check(full, ordered=False)
