"""Each query evaluation test as a subscription, while its data comes and goes."""

from harness import w3c


@w3c.each("QueryEvaluationTest")
def test_subscription(entry, pool, request, record_property):
    broker, evaluation = w3c.evaluation(entry, pool)
    strategy, full = evaluation.run_subscribed(broker)
    record_property("strategy", strategy)
    polled = entry.name in w3c.EXCEPTIONS["reevaluated"]
    assert strategy == ("reevaluate" if polled else "incremental")
    w3c.expect_listed_failure(entry, request)
    evaluation.check(full, ordered=False)
