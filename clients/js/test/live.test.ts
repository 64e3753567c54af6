// Live results and feeds, also through kills and a network that fails.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { Disconnected, Refused } from "triplewire";
import { Broker, COUNT, connect, INSERT, next, put, Relay, type Scope, until, VALUES } from "./rig.js";

const INCREMENT = "DELETE { ?s <urn:v> ?v } INSERT { ?s <urn:v> ?w } WHERE { ?s <urn:v> ?v BIND(?v + 1 AS ?w) }";

async function start(scope: Scope, ...flags: string[]) {
  const broker = await Broker.serve(scope, ...flags);
  return { broker, client: connect(scope, broker.url) };
}

function numbered(count: number, value: (index: number) => number): Record<string, number> {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`s${index}`, value(index)]));
}

test("each change gives the whole result", async (t) => {
  const { client } = await start(t);
  const live = client.live(VALUES);
  const first = await next(live);
  await put(client, { a: 1, b: 1 });
  const second = await next(live);
  await put(client, { b: "1" });
  const third = await next(live);
  assert.deepEqual([first, first.variables, second], [[], ["v"], [{ v: 1 }, { v: 1 }]]);
  assert.deepEqual([third, third.added, third.removed], [[{ v: 1 }, { v: "1" }], [{ v: "1" }], [{ v: 1 }]]);
  assert.equal(third[0], second[0]);
});

test("rows are in the order of the query", async (t) => {
  const { client } = await start(t);
  for (const query of [
    "SELECT ?s { ?s <urn:v> ?v } ORDER BY DESC(?v)",
    "SELECT ?v { ?s <urn:v> ?v } GROUP BY ?v ORDER BY DESC(COUNT(?s)) ?v LIMIT 5",
  ]) {
    const live = client.live(query);
    let rows = await next(live);
    for (let round = 1; round < 25; round++) {
      await put(
        client,
        numbered(1 + ((round * 7) % 20), (index) => (index * index * round) % 11),
      );
      const expected = await client.query(query);
      while (!isDeepStrictEqual(rows, expected)) rows = await next(live);
    }
  }
});

test("nothing is lost or repeated through kills", async (t) => {
  const [{ broker, client }, count] = [await start(t), 120];
  await put(client, { counter: 0 });
  await broker.define("counter", VALUES);
  const [live, feed] = [client.live<{ v: number }>(VALUES), client.follow("counter")];
  await Promise.all([next(live), next(feed)]);
  const writing = (async () => {
    for (let sent = 0; sent < count; sent++) await client.update(INCREMENT);
  })();
  for (let v = 1; v <= count; v++) {
    assert.deepEqual(await next(feed), [{ v }]);
    if (v % 30 === 5) await broker.restart();
  }
  await writing;
  for (let seen = 0; seen < count; ) {
    const [row, ...others] = await next(live);
    assert(row && row.v > seen && others.length === 0);
    seen = row.v;
  }
  assert.deepEqual(await client.query(VALUES), [{ v: count }]);
});

for (const order of ["", "ORDER BY ?v"]) {
  test(`a break gives the net change or nothing ${order}`, async (t) => {
    const { broker, client } = await start(t);
    await put(client, { a: 1, b: 2 });
    const statuses: unknown[] = [];
    const reader = connect(t, broker.url, { retryFor: 0 });
    const live = reader.live(`${VALUES} ${order}`, {}, { onStatus: (status) => statuses.push(status) });
    await next(live);
    await broker.restart();
    await put(client, { a: 7 });
    await put(client, { a: 3 });
    const rows = await next(live);
    assert.deepEqual([rows.length, rows.added, rows.removed], [2, [{ v: 3 }], [{ v: 1 }]]);
    await broker.kill("SIGTERM");
    const later = next(live);
    await until(() => statuses.length > 5);
    await broker.start();
    await until(() => statuses.at(-1) === null);
    await put(client, { c: 0 });
    assert.deepEqual((await later).added, [{ v: 0 }]);
    assert(statuses[0] === null && statuses[1] instanceof Disconnected);
  });
}

test("a dead socket is noticed, and a quiet one is kept", async (t) => {
  const { broker, client } = await start(t);
  const relay = await Relay.to(t, broker);
  const live = connect(t, relay.url, { timeout: 1500 }).live(VALUES);
  await next(live);
  const later = next(live);
  await sleep(2000);
  assert.equal(relay.clients.size, 1);
  relay.silence();
  await put(client, { a: 1 });
  assert.deepEqual(await later, [{ v: 1 }]);
});

test("a reader that falls far behind is resumed", async (t) => {
  const [{ broker, client }, count] = [await start(t), 1100];
  await broker.define("count", COUNT);
  const [live, feed] = [client.live(COUNT), client.follow("count")];
  await Promise.all([next(live), next(feed)]);
  for (let sent = 0; sent < count; sent += 20)
    await Promise.all(Array.from({ length: 20 }, () => client.update(INSERT)));
  await until(async () => (await broker.subscriptions()) === 1);
  for (let n = 1; n <= count; n++) assert.deepEqual(await next(feed), [{ n }]);
  for (let n = 1; n <= 1000; n++) assert.deepEqual(await next(live), [{ n }]);
  assert.deepEqual(await next(live), [{ n: count }]);
});

test("a feed goes on from a position", async (t) => {
  const { broker, client } = await start(t);
  await broker.define("values", VALUES);
  await put(client, { a: 1 });
  const { reset, added, position } = await next(client.notifications("values"));
  assert.deepEqual([reset, added], [true, [{ v: 1 }]]);
  await put(client, { a: 2 });
  await broker.restart();
  await put(client, { a: 3 });
  const feed = client.notifications("values", { after: position });
  for (const v of [2, 3]) {
    const { reset, added, removed } = await next(feed);
    assert.deepEqual([reset, added, removed], [false, [{ v }], [{ v: v - 1 }]]);
  }
  await fetch(`${broker.url}/subscriptions/values`, { method: "DELETE" });
  await assert.rejects(next(feed), { status: 404 });
  await broker.define("values", VALUES);
  assert((await next(client.notifications("values", { after: position }))).reset);
});

test("a named subscription may get another query", async (t) => {
  const { broker, client } = await start(t);
  await put(client, { a: 1 });
  await broker.define("values", VALUES);
  const feed = client.follow("values");
  await next(feed);
  await broker.define("values", "SELECT ?w ?v { { ?s <urn:v> ?v } UNION { BIND(2 AS ?w) } }", { "if-match": "*" });
  assert.equal(JSON.stringify(await next(feed)), '[{"w":null,"v":1},{"w":2,"v":null}]');
  await put(client, { a: 3 });
  assert.equal(JSON.stringify(await next(feed)), '[{"w":2,"v":null},{"w":null,"v":3}]');
});

test("a limit ends a query and pauses a feed, and others go on", async (t) => {
  const { broker, client } = await start(t, "--max-view-memory", "16KiB", "--max-frame", "4KiB");
  const distinct = "SELECT DISTINCT ?v { ?s ?p ?v }";
  await broker.define("values", distinct);
  let status: unknown;
  const onStatus = (latest: unknown) => {
    status = latest;
  };
  const [live, feed] = [client.live(distinct), client.follow("values", { onStatus })];
  await Promise.all([next(live), next(feed)]);
  const later = next(feed);
  await put(
    client,
    numbered(500, (index) => index),
  );
  await assert.rejects(next(live), { code: "over_budget" });
  await until(() => status instanceof Refused);
  await assert.rejects(next(client.live(`ASK {} #${"-".repeat(5000)}`)), { code: "too_large" });
  await client.update("DROP ALL ; INSERT DATA { <urn:a> <urn:v> 0 }");
  await broker.define("values", distinct);
  assert.deepEqual(await later, [{ v: 0 }]);
});

test("pacing nets changes", async (t) => {
  const { client } = await start(t);
  const live = client.live(VALUES, {}, { minInterval: 500 });
  await next(live);
  const began = Date.now();
  for (let a = 0; a < 20; a++) await put(client, { a });
  let changes = 1;
  while ((await next(live))[0]?.v !== 19) changes++;
  assert(changes <= 1 + (Date.now() - began) / 400);
});

test("subscriptions share a socket, and each way of leaving unsubscribes", async (t) => {
  const broker = await Broker.serve(t);
  const relay = await Relay.to(t, broker);
  const [client, stop] = [connect(t, relay.url), new AbortController()];
  const [closed, returned, aborted] = [
    client.live(VALUES),
    client.live(VALUES),
    client.live(VALUES, {}, { signal: stop.signal }),
  ];
  await Promise.all([closed, returned, aborted].map(next));
  for await (const _ of client.live(VALUES)) break;
  const [early, pending] = [client.live(VALUES), [closed, returned, aborted].map((live) => live.next())];
  pending.push(early.next());
  await sleep(0);
  await Promise.all([early.return(), returned.return(), stop.abort()]);
  await until(async () => (await broker.subscriptions()) === 1);
  client.close();
  assert((await Promise.all(pending)).slice(0, 3).every((item) => item.done));
  await until(async () => (await broker.subscriptions()) === 0);
  assert.equal(relay.clients.size, 1);
});
