// Subscribes at TRIPLEWIRE_URL, and does nothing for SILENCE seconds. silence.py starts it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { hangUp, listen, secureClient, TEMPERATURE } from "./sepa-js-support.js";

const { TRIPLEWIRE_URL: url, CLIENT_SECRET: secret, SILENCE: seconds } = process.env;

test("a subscription outlasts the silence", async (t) => {
  const client = secureClient(url, "app", secret);
  t.after(() => hangUp(client));
  await client.login();
  const oven = listen(client.subscribe(TEMPERATURE));
  assert.deepEqual(await oven.next(), [0, [], []]);
  await sleep(1000 * Number(seconds));
  await client.update('INSERT DATA { <urn:oven> <urn:temp> "hot" }');
  // Had the socket been closed, sepa-js would have reopened it and heard sequence 0 again.
  assert.deepEqual(await oven.next(), [1, [{ t: "hot" }], []]);
  oven.unsubscribe();
  await once(oven, "unsubscribed");
});
