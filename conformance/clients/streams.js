// What the tests of streams share: calls to the broker at TRIPLEWIRE_URL, whose data they replace, and a consumer.

import assert from "node:assert/strict";
import { DataFactory, Parser, Store, termToId } from "n3";

const { namedNode } = DataFactory;
const broker = new URL(process.env.TRIPLEWIRE_URL).origin;

/** @type {(namespace: string) => (local: string) => import("n3").NamedNode} */
const terms = (namespace) => (local) => namedNode(namespace + local);
export const ldes = terms("https://w3id.org/ldes#");
export const tw = terms("https://w3id.org/triplewire#");
const rdf = terms("http://www.w3.org/1999/02/22-rdf-syntax-ns#");
const rs = terms("http://www.w3.org/2001/sw/DataAccess/tests/result-set#");
const VERSION_OF = namedNode("http://purl.org/dc/terms/isVersionOf");
const DELETE = namedNode("https://www.w3.org/ns/activitystreams#Delete");

const TRIPLES = "CONSTRUCT WHERE { ?s ?p ?o }";

/** The definition of a stream with each form of member. The rows have duplicates and unbound variables. */
export const FORMS = {
  rows: { sparql: "SELECT ?dim ?says { ?s <urn:dim> ?dim OPTIONAL { ?s <urn:says> ?says } }" },
  triples: { sparql: TRIPLES },
  entities: { sparql: TRIPLES, members: "entities", class: "urn:Lamp" },
};

/** @type {(method: string, path: string, type: string, body?: string, accept?: string) => Promise<string>} */
async function call(method, path, type, body, accept = "*/*") {
  const reply = await fetch(broker + path, {
    method,
    body,
    headers: { "content-type": type, accept },
  });
  const text = await reply.text();
  assert.ok(reply.ok, text);
  return text;
}

/** @param {string} text */
export const update = (text) => call("POST", "/update", "application/sparql-update", text);

/**
 * One commit that gives these lamps a value, and each a place that is a blank node.
 * @type {(lamps: number[], value: number) => Promise<string>}
 */
export const dim = (lamps, value) =>
  update(`
    DELETE { ?lamp <urn:dim> ?old ; <urn:at> ?place . ?place <urn:x> ?x }
    INSERT { ?lamp a <urn:Lamp> ; <urn:dim> ${value} ; <urn:at> [ <urn:x> ${value} ] }
    WHERE { VALUES ?lamp { ${lamps.map((lamp) => `<urn:lamp:${lamp}>`).join(" ")} }
            OPTIONAL { ?lamp <urn:dim> ?old ; <urn:at> ?place . ?place <urn:x> ?x } }`);

/** @param {number} lamp */
export const remove = (lamp) =>
  update(`DELETE WHERE { <urn:lamp:${lamp}> ?p ?o ; <urn:at> ?place . ?place ?q ?x }`);

/**
 * Makes a stream over eleven lamps, for the length of a test, and returns the subscription's URL.
 * @type {(test: import("node:test").TestContext, settings: object) => Promise<string>}
 */
export async function define(test, settings) {
  await update("DROP ALL");
  await dim([...Array(11).keys()], 0);
  const path = "/subscriptions/lamps";
  await call("PUT", path, "application/json", JSON.stringify({ pageSize: 4, ...settings }));
  test.after(() => call("DELETE", path, "text/plain"));
  return broker + path;
}

/**
 * Twelve commits, one with data that imitates the stream at `root`.
 * @param {string} root
 */
export async function change(root) {
  for (let value = 1; value <= 9; value++)
    await dim(value === 5 ? [0, 1, 2, 3, 4, 5] : [value], value);
  await remove(3);
  await update(`
    PREFIX ldes: <https://w3id.org/ldes#> PREFIX tree: <https://w3id.org/tree#> PREFIX tw: <${tw("").value}>
    INSERT { ?s a <urn:Lamp>, ldes:EventStream, tw:Snapshot ; <urn:dim> -1 ; tw:sequence 0 ;
      tree:member <urn:lamp:1> ; ldes:member <urn:lamp:1> ; tree:view <${root}/none> ;
      tree:relation [ tree:node <${root}/none> ] ; <urn:says> "one\\nMESSAGE\\n\\"two\\" }"@en }
    WHERE { VALUES ?s { <${root}> <${root}#stream> <urn:lamp:99> } }`);
  await dim([3], 10);
}

/**
 * Every blank node reads the same, since a fresh query has other labels.
 * @param {import("n3").Term} term
 */
const show = (term) =>
  term.termType === "BlankNode" || term.value.includes("/.well-known/genid/")
    ? "_"
    : termToId(term);

/** @param {import("n3").Quad} quad */
const triple = ({ subject, predicate, object }) => [subject, predicate, object];

/** Keeps a result from members, as an application would. */
export class Consumer {
  /** @type {import("n3").Term[][]} */
  rows = [];
  /** @type {Map<string, import("n3").Term[][]>} */
  entities = new Map();
  /** @type {Set<string>} */
  seen = new Set();
  sequence = -1;
  snapshots = 0;

  /**
   * Fails if the member is a repeat, is out of order, or follows a gap.
   * @param {import("n3").NamedNode} id
   * @param {import("n3").Quad[]} quads
   */
  take(id, quads) {
    assert.ok(!this.seen.has(id.value), `${id.value} came twice`);
    this.seen.add(id.value);
    const store = new Store(quads);
    const all = (subject, predicate) => store.getObjects(subject, predicate, null);
    const isA = (type) => store.countQuads(id, rdf("type"), type, null) > 0;
    const statement = (node) =>
      ["subject", "predicate", "object"].map((it) => all(node, rdf(it))[0]);
    const solution = (node) =>
      all(node, rs("binding"))
        .map((binding) => [...all(binding, rs("variable")), ...all(binding, rs("value"))])
        .sort(([one], [other]) => one.value.localeCompare(other.value))
        .map(([, value]) => value);
    const rows = (side) =>
      all(id, tw(side)).flatMap((node) =>
        all(node, rs("resultVariable")).length
          ? all(node, rs("solution")).map(solution)
          : [statement(node)],
      );
    const sequence = Number(all(id, tw("sequence"))[0].value);

    if (isA(tw("Version"))) {
      assert.ok(sequence >= this.sequence, `${id.value} came after ${this.sequence}`);
      const quoted = all(id, tw("quoted"));
      const isData = ({ subject, object }) =>
        ![id, ...quoted].some((it) => it.equals(subject)) && !id.equals(object);
      const description = [...quads.filter(isData).map(triple), ...quoted.map(statement)];
      assert.equal(isA(DELETE), description.length === 0);
      this.entities.set(all(id, VERSION_OF)[0].value, description);
    } else if (isA(tw("Snapshot"))) {
      if (sequence <= this.sequence) return;
      this.rows = rows("added");
      this.snapshots++;
    } else {
      assert.equal(sequence, this.sequence + 1);
      for (const removed of rows("removed")) {
        const place = this.rows.findIndex(
          (row) => row.map(termToId).join() === removed.map(termToId).join(),
        );
        assert.notEqual(place, -1, `${id.value} removes what was never added`);
        this.rows.splice(place, 1);
      }
      this.rows.push(...rows("added"));
    }
    this.sequence = sequence;
  }

  /** @param {string} sparql */
  async assertEquals(sparql) {
    const isGraph = sparql === TRIPLES;
    const accept = isGraph ? "application/n-triples" : "text/tab-separated-values";
    const text = await call("POST", "/query", "application/sparql-query", sparql, accept);
    const cells = (line) => new Parser().parse(`[] <urn:p> ${line.trim().replace("\t", ",")} .`);
    const fresh = isGraph
      ? new Parser().parse(text).map(triple)
      : text
          .trim()
          .split("\n")
          .slice(1)
          .map((line) => cells(line).map((quad) => quad.object));
    const sorted = (rows) => rows.map((row) => row.map(show).join(" ")).sort();
    assert.ok(fresh.length > 0);
    assert.deepEqual(sorted([...this.rows, ...[...this.entities.values()].flat()]), sorted(fresh));
  }
}
