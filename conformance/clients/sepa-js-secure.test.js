// Drives the broker at TRIPLEWIRE_URL over TLS, and verifies its certificate. test_secure.py starts one.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import sepaJs from "@arces-wot/sepa-js";
import {
  hangUp,
  listen,
  profileOf,
  secureClient,
  setTemperature,
  TEMPERATURE,
  values,
} from "./sepa-js-support.js";

const { TRIPLEWIRE_URL: url, CLIENT_SECRET: secret, TOKEN_LIFETIME: lifetime } = process.env;
const COLD = 'DROP ALL; INSERT DATA { <urn:oven> <urn:temp> "cold" }';
const scenario = (name, run) => test(name, { timeout: 20_000 }, run);

async function logIn(t, ...credentials) {
  const client = secureClient(url, ...credentials);
  t.after(() => hangUp(client));
  await client.login();
  return client;
}

scenario("registers, logs in, and uses every operation", async (t) => {
  // The client that this returns is fixed to port 8443 and to no sub-path, so only its credentials are kept.
  const { clientID, clientSecret } = await sepaJs.client.secure.register("oven", profileOf(url));
  const client = await logIn(t, clientID, clientSecret);
  await client.update(COLD);
  assert.deepEqual(values(await client.query(TEMPERATURE)), [{ t: "cold" }]);
  const oven = listen(client.subscribe(TEMPERATURE));
  assert.deepEqual(await oven.next(), [0, [{ t: "cold" }], []]);
  await client.update(setTemperature("hot"));
  assert.deepEqual(await oven.next(), [1, [{ t: "hot" }], [{ t: "cold" }]]);
  oven.unsubscribe();
  const [reply] = await once(oven, "unsubscribed");
  assert.equal(reply.unsubscribed.spuid, oven.spuid);
});

scenario("is refused without the right credentials", async (t) => {
  const status = (expected) => (error) => error.response.status === expected;
  await assert.rejects(sepaJs.client.secure.register("oven", profileOf(url)), status(401));
  await assert.rejects(logIn(t, "app", "wrong"), status(400));
  await assert.rejects(new sepaJs.SEPA(profileOf(url)).query("ASK {}"), status(401));
});

scenario("renews an expired token, which a subscription outlives", async (t) => {
  const clients = await Promise.all([1, 2, 3, 4].map(() => logIn(t, "app", secret)));
  const [writer, reader, late, early] = clients;
  await writer.update(COLD);
  const old = listen(early.subscribe(TEMPERATURE));
  await old.next();
  const tokens = clients.map((client) => client.webToken.access_token);
  await sleep(1000 * (Number(lifetime) + 1));

  await writer.update(setTemperature("hot"));
  assert.deepEqual(values(await reader.query(TEMPERATURE)), [{ t: "hot" }]);
  const fresh = listen(late.subscribe(TEMPERATURE));
  assert.deepEqual(await fresh.next(), [0, [{ t: "hot" }], []]);
  assert.deepEqual(await old.next(), [1, [{ t: "hot" }], [{ t: "cold" }]]);
  for (const subscription of [old, fresh]) {
    subscription.unsubscribe();
    await once(subscription, "unsubscribed");
  }
  const renewed = clients.map((client, index) => client.webToken.access_token !== tokens[index]);
  assert.deepEqual(renewed, [true, true, true, false]);
});

scenario("gives up on a bad query", async (t) => {
  const client = await logIn(t, "app", secret);
  const token = client.webToken;
  const bad = listen(client.subscribe("SELECT {", undefined, "bad"));
  await assert.rejects(bad.next(), { alias: "bad", status_code: 422 });
  assert.equal(client.webToken, token, "it logged in again");
  await assert.rejects(client.query("SELECT {"));
});
