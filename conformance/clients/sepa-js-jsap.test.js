// Runs SEPA's own chat.jsap, as the broker at TRIPLEWIRE_URL publishes it. test_jsap.py starts one.

import assert from "node:assert/strict";
import { on, once } from "node:events";
import { test } from "node:test";
import sepaJs from "@arces-wot/sepa-js";

test("a message is sent, received and removed", { timeout: 20_000 }, async () => {
  const broker = new URL(process.env.TRIPLEWIRE_URL);
  const profile = await (await fetch(new URL("/jsap/chat", broker))).json();
  const port = Number(broker.port);
  assert.equal(profile.host, broker.hostname);
  assert.equal(profile.sparql11protocol.port, port);
  assert.equal(profile.sparql11seprotocol.availableProtocols.ws.port, port);
  const chat = new sepaJs.Jsap(profile);

  await chat.REGISTER_USER({ userName: "kettle" });
  await chat.REGISTER_USER({ userName: "fern" });
  const users = (await chat.USERS.query()).results.bindings;
  const [sender, receiver] = ["kettle", "fern"].map(
    (name) => users.find((row) => row.userName.value === name).user.value,
  );

  const inbox = chat.SENT({ receiver });
  const notifications = on(inbox, "notification");
  const next = async () => {
    const [{ addedResults, removedResults }] = (await notifications.next()).value;
    return [addedResults.results.bindings, removedResults.results.bindings];
  };
  assert.deepEqual(await next(), [[], []]);
  await chat.SEND({ sender, receiver, text: "Ciao!" });
  const [[message]] = await next();
  assert.deepEqual([message.name.value, message.text.value], ["kettle", "Ciao!"]);

  await chat.SET_RECEIVED({ sender, receiver, sentTime: message.time.value });
  const [receipt] = (await chat.RECEIVED.query({ sender })).results.bindings;
  await chat.REMOVE({ sender, time: receipt.time.value });
  assert.deepEqual(await next(), [[], [message]]);
  inbox.unsubscribe();
  await once(inbox, "unsubscribed");
});
