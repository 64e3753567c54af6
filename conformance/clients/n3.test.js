// Reads the LDES 2.0 view with N3.js, which knows the delimiter of RDF Messages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { DataFactory, Parser, Store } from "n3";
import { Consumer, change, define, FORMS, ldes } from "./streams.js";

const FORMATS = ["application/trig", "text/turtle", "application/n-quads", "application/n-triples"];

/** @type {(url: string, format: string) => Promise<import("n3").Quad[][]>} */
async function messagesAt(url, format) {
  const reply = await fetch(url, { headers: { accept: format } });
  assert.equal(reply.headers.get("content-type").split(";")[0], format);
  const text = await reply.text();
  const parser = new Parser({ format, directives: ["message"], parseUnsupportedVersions: true });
  return new Promise((resolve, reject) => {
    const messages = [[]];
    parser.parse(text, {
      onDirective: () => messages.push([]),
      onQuad: (error, quad) => {
        if (error) reject(error);
        else if (quad) messages.at(-1).push(quad);
        else resolve(messages.at(-1).length ? messages : messages.slice(0, -1));
      },
    });
  });
}

/** @type {(url: string, format: string, consumer: Consumer) => Promise<void>} */
async function read(url, format, consumer) {
  const [first, ...messages] = await messagesAt(url, format);
  const [description, page] = [new Store(first), DataFactory.namedNode(url)];
  assert.ok(description.countQuads(page, null, null, null) > 0);
  assert.equal(description.countQuads(null, ldes("member"), null, null), 0);
  assert.ok(messages.length <= 4);
  for (const message of messages) {
    const store = new Store(message);
    const members = store.getObjects(null, ldes("member"), null);
    assert.equal(members.length, 1);
    assert.equal(store.countQuads(page, null, null, null), 0);
    consumer.take(members[0], message);
  }
  const about = (relation, name) => description.getObjects(relation, ldes(name), null)[0].value;
  const relations = description.getObjects(page, ldes("relation"), null);
  relations.sort((one, other) => about(one, "sequenceFrom") - about(other, "sequenceFrom"));
  for (const relation of relations) await read(about(relation, "page"), format, consumer);
}

for (const [form, settings] of Object.entries(FORMS)) {
  test(`splits every page of ${form} in every format`, async (context) => {
    const root = `${await define(context, settings)}/ldes`;
    await change(root);
    for (const format of FORMATS) {
      const consumer = new Consumer();
      await read(root, format, consumer);
      assert.equal(consumer.seen.size, form === "entities" ? 30 : 13);
      await consumer.assertEquals(settings.sparql);
    }
  });
}
