"""Update evaluation: the whole dataset afterwards is the expected one."""

from harness import compare, manifest, table, w3c


@w3c.each(*w3c.UPDATES)
def test_update(entry, pool, request):
    broker = pool.take(*w3c.FLAGS)
    action = entry.node["mf:action"]
    broker.load(manifest.read_dataset(action))
    update = w3c.read_request(action["ut:request"].value, broker)
    w3c.expect_listed_failure(entry, request)
    broker.update(update)
    expected = table.from_quads(manifest.read_dataset(entry.node["mf:result"]))
    compare.assert_same(broker.dump(), expected, update)
