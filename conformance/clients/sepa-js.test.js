// Drives the broker at TRIPLEWIRE_URL, whose data it replaces. test_sepa_js.py starts one.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import sepaJs from "@arces-wot/sepa-js";
import {
  hangUp,
  listen,
  profileOf,
  setTemperature,
  TEMPERATURE,
  values,
} from "./sepa-js-support.js";

const profile = profileOf(process.env.TRIPLEWIRE_URL);

/** A test with a new client and a cold oven. */
function scenario(name, run) {
  test(name, { timeout: 10_000 }, async (t) => {
    const client = new sepaJs.SEPA(profile);
    t.after(() => hangUp(client));
    await client.update('DROP ALL; INSERT DATA { <urn:oven> <urn:temp> "cold" }');
    const subscribe = (query, alias) => listen(client.subscribe(query, undefined, alias));
    await run({ client, subscribe });
  });
}

scenario("queries and updates", async ({ client }) => {
  assert.equal((await client.update(setTemperature("tiède"))).status, 200);
  assert.deepEqual(values(await client.query(TEMPERATURE)), [{ t: "tiède" }]);
  assert.equal((await client.query("ASK { ?s ?p ?o }")).boolean, true);
  assert.deepEqual(values(await client.query("CONSTRUCT WHERE { ?s ?p ?o }")), [
    { subject: "urn:oven", predicate: "urn:temp", object: "tiède" },
  ]);
});

scenario("bad SPARQL over HTTP is rejected with SEPA's error object", async ({ client }) => {
  for (const send of [() => client.query("SELECT {"), () => client.update("INSERT {")]) {
    await assert.rejects(send, ({ response }) => {
      assert.equal(response.status, 400);
      assert.equal(response.data.status_code, 400);
      assert.equal(typeof response.data.error, "string");
      assert.match(response.data.error_description, /line 1/);
      return true;
    });
  }
});

scenario("subscribes, hears only of changes, and unsubscribes", async ({ client, subscribe }) => {
  const oven = subscribe(TEMPERATURE);
  assert.deepEqual(await oven.next(), [0, [{ t: "cold" }], []]);
  await client.update(setTemperature("cold"));
  await client.update("INSERT DATA { <urn:door> <urn:open> true }");
  await client.update(setTemperature("hot"));
  assert.deepEqual(await oven.next(), [1, [{ t: "hot" }], [{ t: "cold" }]]);
  oven.unsubscribe();
  const [reply] = await once(oven, "unsubscribed");
  assert.equal(reply.unsubscribed.spuid, oven.spuid);
});

scenario("two subscriptions share a socket and end apart", async ({ client, subscribe }) => {
  const [first, second] = [subscribe(TEMPERATURE, "first"), subscribe(TEMPERATURE, "second")];
  await Promise.all([first.next(), second.next()]);
  assert.equal(client.connectionPool.size, 1);
  assert.notEqual(first.spuid, second.spuid);
  await client.update(setTemperature("warm"));
  for (const subscription of [first, second]) {
    assert.deepEqual(await subscription.next(), [1, [{ t: "warm" }], [{ t: "cold" }]]);
  }
  first.unsubscribe();
  await once(first, "unsubscribed");
  await client.update(setTemperature("hot"));
  assert.deepEqual(await second.next(), [2, [{ t: "hot" }], [{ t: "warm" }]]);
});

scenario("an error reaches its alias and spares the socket", async ({ client, subscribe }) => {
  const good = subscribe(TEMPERATURE, "good");
  await good.next();
  await assert.rejects(subscribe("SELECT {", "bad").next(), { alias: "bad", status_code: 400 });
  await client.update(setTemperature("hot"));
  assert.deepEqual(await good.next(), [1, [{ t: "hot" }], [{ t: "cold" }]]);
});

scenario("ASK reports each flip", async ({ client, subscribe }) => {
  const hot = subscribe('ASK { ?s ?p "hot" }');
  const [yes, no] = [[{ boolean: "true" }], [{ boolean: "false" }]];
  assert.deepEqual(await hot.next(), [0, no, []]);
  await client.update(setTemperature("hot"));
  assert.deepEqual(await hot.next(), [1, yes, no]);
  await client.update(setTemperature("cold"));
  assert.deepEqual(await hot.next(), [2, no, yes]);
});

scenario("CONSTRUCT reports triples", async ({ client, subscribe }) => {
  const feels = subscribe("CONSTRUCT { ?s <urn:feels> ?t } { ?s <urn:temp> ?t }");
  const triple = (object) => [{ subject: "urn:oven", predicate: "urn:feels", object }];
  assert.deepEqual(await feels.next(), [0, triple("cold"), []]);
  await client.update(setTemperature("hot"));
  assert.deepEqual(await feels.next(), [1, triple("hot"), triple("cold")]);
});

scenario("the options that it copies into a subscribe are ignored", async ({ client }) => {
  const options = { headers: { "X-Trace": "1" }, timeout: 5000 };
  const oven = listen(client.subscribe(TEMPERATURE, { options }));
  assert.deepEqual(await oven.next(), [0, [{ t: "cold" }], []]);
});
