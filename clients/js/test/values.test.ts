// Values on their way into SPARQL and back.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, beforeEach, test } from "node:test";
import { type Bindings, iri, langString, literal, triple } from "triplewire";
import { Broker, COUNT, connect, next } from "./rig.js";

const XSD = "http://www.w3.org/2001/XMLSchema#";
const shared = JSON.parse(readFileSync("../bindings.json", "utf8"));
const broker = await Broker.serve({ after });
const client = connect({ after }, broker.url);
const exact = connect({ after }, broker.url, { native: false });

beforeEach(() => client.update("DROP ALL"));

async function stored(value: Bindings[string]): Promise<unknown> {
  await client.update("DROP ALL ; INSERT DATA { <urn:a> <urn:b> ?value }", { value });
  return (await client.query("SELECT ?o { ?s ?p ?o }"))[0]?.o;
}

test("bindings replace variables", async () => {
  await client.update(shared.data);
  for (const [sparql, names, expected] of shared.cases as [string, string, unknown][]) {
    const value = (given: { iri?: string }) => (given.iri ? iri(given.iri) : given);
    const bindings = Object.fromEntries(names.split(" ").map((name) => [name, value(shared.bindings[name])]));
    assert.deepEqual(await client.query(sparql, bindings as Bindings), expected, sparql);
  }
});

test("text stays text", async () => {
  for (const text of shared.texts) {
    assert.equal(await stored(text), text);
    const live = client.live("SELECT ?o { ?s ?p ?o, ?text }", { text });
    assert.deepEqual(await next(live), [{ o: text }]);
    await live.return();
  }
});

test("a value comes back as it was", async () => {
  const dates = ["2024-02-29T01:02:03.250Z", "2024-01-01T00:00:00Z", "0099-01-01T00:00:10Z"].map((it) => new Date(it));
  for (const value of [true, 0, -7, 21.5, 1e-7, 1e300, -Infinity, Number.NaN, -(10n ** 30n), ...dates]) {
    assert.deepEqual(await stored(value), value);
  }
});

test("what JavaScript lacks is its text", async () => {
  const cases = [
    ["+007", "int", 7],
    ["9007199254740993", "long", 9007199254740993n],
    ["21.50", "decimal", 21.5],
    ["1", "boolean", true],
    ["2024-12-31T24:00:00+01:00", "dateTime", new Date("2024-12-31T23:00:00Z")],
    ["2024-01-01T00:00:00.123456789Z", "dateTime", new Date("2024-01-01T00:00:00.123Z")],
    ["0x10", "integer"],
    ["", "double"],
    ["2024-02-30T00:00:00Z", "dateTime"],
    ["2024-01-01T00:00:00", "dateTime"],
    ["PT1M", "duration"],
  ] as const;
  for (const [text, datatype, expected = text] of cases) {
    assert.deepEqual(await stored(literal(text, XSD + datatype)), expected);
  }
  const statement = triple(iri("urn:a"), iri("urn:b"), langString("ja", "de"));
  assert.deepEqual(await stored(statement), { subject: "urn:a", predicate: "urn:b", object: "ja" });
});

test("terms as spelled can delete what they came from", async () => {
  const objects = [literal("07", `${XSD}int`), literal("a"), langString("a", "AR", "rtl"), iri("urn:é")];
  const terms = [...objects, triple(iri("urn:a"), iri("urn:b"), literal("2.15E1", `${XSD}double`))];
  await client.update(
    "INSERT DATA { <urn:a> <urn:b> ?o }",
    terms.map((o) => ({ o })),
  );
  const rows = await exact.query<Record<string, (typeof terms)[0]>>("SELECT * { ?s ?p ?o }");
  for (const term of terms) assert.equal(rows.filter((row) => term.equals(row.o)).length, 1);
  await client.update("DELETE DATA { ?s ?p ?o }", rows);
  assert.equal(await client.ask("ASK { ?s ?p ?o }"), false);
});

test("a value that is no term is refused", async () => {
  const forged = [
    { termType: "BlankNode", value: "b" },
    { termType: "Literal", value: ["a"], language: "en" },
    { termType: "NamedNode", value: ["urn:a"] },
  ];
  const others = [null, undefined, [1], {}, "\ud800", new Date("never"), langString("a", "en } #"), literal("1", "x>")];
  for (const value of [...shared.notIris.map(iri), ...forged, ...others]) {
    await assert.rejects(client.query("SELECT (?value AS ?x) {}", { value }), /TypeError: the binding "value"/);
  }
});

test("a slip cannot leave a variable free", async () => {
  await client.update(shared.data);
  const [remove, oven] = ["DELETE WHERE { ?oven ?p ?o }", iri("urn:a")];
  await assert.rejects(client.update(remove, { owen: oven }), /\?owen, but no such variable/);
  await assert.rejects(client.update(remove, [{ oven }, {}]), /row 1 has the bindings/);
  await assert.rejects(client.update(remove, new Map([["oven", oven]]) as never), /plain object/);
  await assert.rejects(client.update(remove, { oven }, { defaultGraph: "urn:g" } as never), /no option "defaultGraph"/);
  await assert.rejects(client.query("SELECT (1 AS ?oven) {}", { oven }), /AS cannot assign/);
  await client.update(remove, []);
  assert.deepEqual(await client.query(COUNT), [{ n: 4 }]);
});

test("an array of bindings is one commit", async () => {
  const insert = "PREFIX : <urn:> INSERT DATA { :a :v _:b . _:b :n ?n } ; # done";
  const live = client.live<{ b: string; n: number }>("SELECT ?b ?n { ?b <urn:n> ?n } ORDER BY ?n");
  assert.deepEqual(await next(live), []);
  await client.update(insert, [{ n: 0 }, { n: 1 }, { n: 2 }]);
  const rows = await next(live);
  await live.return();
  assert.equal(rows.map((row) => row.n).join(), "0,1,2");
  assert.equal(new Set(rows.map((row) => row.b).filter((label) => label.startsWith("_:"))).size, 3);
});

test("other forms and datasets", async () => {
  await client.update("INSERT DATA { GRAPH <urn:g> { <urn:a> <urn:b> 1 } }");
  const triples = [{ subject: "urn:a", predicate: "urn:b", object: 1 }];
  assert.deepEqual(await client.query("CONSTRUCT WHERE { ?s ?p ?o }", {}, { defaultGraphs: "urn:g" }), triples);
  const live = client.live("DESCRIBE <urn:a>", {}, { defaultGraphs: ["urn:g"] });
  assert.deepEqual(await next(live), triples);
  await live.return();
  assert.equal(await client.ask("ASK { GRAPH ?g { ?s ?p ?o } }", {}, { namedGraphs: "urn:h" }), false);
  await client.update("INSERT { ?s ?p 2 } WHERE { ?s ?p 1 }", {}, { defaultGraphs: "urn:g" });
  assert.deepEqual(await client.query("ASK { ?s ?p 2 }"), [{ boolean: true }]);
  await assert.rejects(client.ask("SELECT * {}"), /ASK/);
});
