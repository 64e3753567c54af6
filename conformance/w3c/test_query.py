"""Query evaluation, result formats and federation, each query asked once."""

from harness import manifest, w3c


@w3c.each(*w3c.QUERIES)
def test_query(entry, pool, request):
    broker, evaluation = w3c.evaluation(entry, pool)
    w3c.expect_listed_failure(entry, request)
    evaluation.run_once(broker, accept=manifest.result_media_type(entry.node["mf:result"].value))
