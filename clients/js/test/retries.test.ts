// Requests whose reply is lost, late or a refusal.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, Disconnected, OutcomeUnknown } from "triplewire";
import { Broker, COUNT, connect, freePort, INSERT, next, Relay, type Reply, site } from "./rig.js";

test("a reply that is lost or never comes does not apply an update twice", async (t) => {
  const relay = await Relay.to(t, await Broker.serve(t));
  const client = connect(t, relay.url, { timeout: 500 });
  relay.losses = 2;
  await client.update(INSERT);
  assert.equal(relay.losses, 0);
  relay.silence();
  await client.update(INSERT);
  relay.losses = 1;
  assert.deepEqual(await client.query(COUNT), [{ n: 2 }]);
});

test("an update in doubt can be repeated", async (t) => {
  const relay = await Relay.to(t, await Broker.serve(t));
  const client = connect(t, relay.url, { retryFor: 0 });
  relay.losses = 1;
  const failure = await client.update(INSERT).catch((error) => error);
  assert(failure instanceof OutcomeUnknown);
  await client.update(INSERT, {}, { key: failure.key });
  assert.deepEqual(await client.query(COUNT), [{ n: 1 }]);
  await assert.rejects(client.update("DROP ALL", {}, { key: failure.key }), { code: "key_reused" });
});

test("a broker that was never there leaves no doubt", async (t) => {
  const url = `http://127.0.0.1:${await freePort()}`;
  await assert.rejects(connect(t, url, { retryFor: 100 }).update(INSERT), Disconnected);
  await assert.rejects(next(connect(t, url, { retryFor: 100 }).live(COUNT)), /ECONNREFUSED/);
  await assert.rejects(connect(t, url).query(COUNT, {}, { signal: AbortSignal.timeout(50) }), { name: "TimeoutError" });
});

test("a refusal names its cause", async (t) => {
  const client = connect(t, (await Broker.serve(t)).url);
  await assert.rejects(client.update("INSERT DATA { <urn:a> }"), {
    status: 400,
    code: "syntax_error",
    message: /line 1/,
  });
  await assert.rejects(next(client.live("SELECT")), { code: "syntax_error" });
  await assert.rejects(next(client.follow("nothing")), { code: "not_found" });
});

test("a proxy may ask for patience", async (t) => {
  const replies: Reply[] = [
    [429, { "retry-after": "2" }, { error: "too_many_requests" }],
    [200, {}, { response: {} }],
    [502, {}, "<h1>Bad Gateway</h1>"],
    [429, { "retry-after": "3600" }, { error: "too_many_requests" }],
    [200, {}, "<h1>Welcome</h1>"],
  ];
  const url = await site(t, (path) => (path === "/broker/update" && replies.shift()) || [404, {}, path]);
  const [client, began] = [connect(t, `${url}/broker`), Date.now()];
  await client.update(INSERT);
  assert(Date.now() - began >= 2000);
  await assert.rejects(client.update(INSERT), { name: "OutcomeUnknown", message: /429/ });
  await assert.rejects(client.update(INSERT), /is the URL right/);
});

test("bad settings are refused at once", () => {
  assert.throws(() => new Client("localhost:8000"), /http:\/\/localhost:8000/);
  assert.throws(() => new Client(undefined, { clientId: "app" }), /go together/);
  assert.throws(() => new Client(undefined, { tokn: "a" } as never), /tokn/);
});
