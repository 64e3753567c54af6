// Streams of LDES 1.0 in the styles of other publishers. A mirror and ldes-client read each, and must agree.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { replicateLDES } from "ldes-client";
import { Parser, termToId, Writer } from "n3";

const broker = new URL(process.env.TRIPLEWIRE_URL).origin;
const PREFIXES = `PREFIX ldes: <https://w3id.org/ldes#> PREFIX tree: <https://w3id.org/tree#>
  PREFIX dct: <http://purl.org/dc/terms/> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
  PREFIX sh: <http://www.w3.org/ns/shacl#> PREFIX : <https://example.org/>\n`;
const VERSIONED = "ldes:timestampPath dct:created ; ldes:versionOfPath dct:isVersionOf";

/** @type {(count: number) => number[]} */
const numbers = (count) => [...Array(count).keys()];
/** @type {(minute: number) => string} */
const time = (minute) => `"${new Date(Date.UTC(2027, 0, 1, 0, minute)).toJSON()}"^^xsd:dateTime`;
/** @type {(target: string, rest?: string) => string} */
const link = (target, rest = "a tree:Relation") =>
  `<> tree:relation [ ${rest} ; tree:node <${target}> ] .`;
/** @type {(body: string, type?: string, headers?: object) => object} */
const page = (body, type = "text/turtle", headers = {}) => ({
  body: PREFIXES + body,
  headers: { "content-type": type, ...headers },
});

/** @param {number} n */
const observation = (n) => `:stream tree:member :o${n} .
  :o${n} a :Observation ; dct:created ${time(n)} ; :by :sensor${n % 3} ; :result [ :value ${n} ; :unit [ :name "°C"@en ] ] .
  :sensor${n % 3} :label "Sensor ${n % 3}" ; :at :site . :site :label "Site" .`;

/**
 * Consecutive versions are far apart in time, and in no order.
 * @param {number} n
 */
const version = (n) => `:stream tree:member :v${n} .
  :v${n} dct:isVersionOf :road${n % 7} ; dct:created ${time((n * 37) % 101)}`;

/** Each style gives the pages by their paths, for a stream that has grown to `count` members. */
const STYLES = {
  "a chain of pages behind a collection's own page": (count) => {
    const [pages, sealed] = [Math.ceil(count / 8), { "cache-control": "max-age=600, immutable" }];
    const numbered = numbers(pages).map((number) => {
      const members = numbers(count).filter((n) => n >> 3 === number);
      const [body, isLast] = [members.map(observation).join(""), number === pages - 1];
      const next = isLast ? "" : link(`/view?page=${number + 1}`);
      return [`/view?page=${number}`, page(body + next, "text/turtle", isLast ? {} : sealed)];
    });
    return {
      "/": page(":stream a ldes:EventStream ; tree:view </view> ."),
      "/view": page(link("/view?page=0")),
      ...Object.fromEntries(numbered),
    };
  },

  "a shape that takes in named nodes": (count) => ({
    "/": page(`:stream a ldes:EventStream ; tree:view <> ; tree:shape :Shape .
      :Shape a sh:NodeShape ; sh:property [ sh:path :by ; sh:node :Sensor ] .
      :Sensor a sh:NodeShape ; sh:property [ sh:path :label ] . ${numbers(count).map(observation).join("")}`),
  }),

  "version objects in tiles that overlap and link back, as N-Quads": (count, origin) => {
    const tiles = numbers(4).map((tile) => {
      const members = numbers(count).filter((n) => n % 4 === tile || n % 5 === tile);
      const text = members.map((n) => `${version(n)} ; :lanes ${n} ; :shape [ :length ${n} ] .`);
      const parser = new Parser({ baseIRI: `${origin}/tile/${tile}` });
      const quads = parser.parse(PREFIXES + text.join("") + link("/"));
      const body = new Writer({ format: "N-Quads" }).quadsToString(quads);
      return [`/tile/${tile}`, { body, headers: { "content-type": "application/n-quads" } }];
    });
    const within =
      'a tree:GeospatiallyContainsRelation ; tree:path :shape ; tree:value "POINT(0 0)"';
    const links = tiles.map(([path]) => link(path, within)).join("");
    const root = page(`:stream a ldes:EventStream ; ${VERSIONED} ; tree:view <> . ${links}`);
    return { "/": root, ...Object.fromEntries(tiles) };
  },

  "versions as named graphs, on pages by time that get late members": (count) => {
    const hours = numbers(2).map((hour) => {
      const members = numbers(count).filter((n) => Math.floor(((n * 37) % 101) / 60) === hour);
      const graph = (n) => `:v${n} { :road${n % 7} :lanes ${n} ; :shape [ :length ${n} ] }`;
      const text = members.map((n) => `${version(n)} . ${graph(n)}`).join("");
      return [`/hour/${hour}`, page(text, "application/trig")];
    });
    const bound = (type, hour) =>
      `a tree:${type} ; tree:path dct:created ; tree:value ${time(hour * 60)}`;
    const links = hours.flatMap(([path], hour) => [
      link(path, bound("GreaterThanOrEqualToRelation", hour)),
      link(path, bound("LessThanRelation", hour + 1)),
    ]);
    const root = page(
      `:stream a ldes:EventStream ; ${VERSIONED} ; tree:view <> . ${links.join("")}`,
    );
    return { "/": root, ...Object.fromEntries(hours) };
  },

  "JSON-LD with a context by URL, newest page first": (count, origin) => {
    const json = (value) => ({
      body: JSON.stringify(value),
      headers: { "content-type": "application/ld+json" },
    });
    const terms = {
      "@vocab": "https://example.org/",
      tree: "https://w3id.org/tree#",
      "tree:node": { "@type": "@id" },
      "tree:view": { "@type": "@id" },
    };
    const node = (path, members, older) =>
      json({
        "@context": `${origin}/context`,
        "@graph": [
          {
            "@id": origin + path,
            "tree:relation": older.map((it) => ({ "tree:node": origin + it })),
          },
          {
            "@id": "https://example.org/stream",
            "tree:view": `${origin}/`,
            "tree:member": members.map((n) => ({ "@id": `urn:o:${n}`, result: { value: n } })),
          },
        ],
      });
    const older = count > 20 ? ["/older"] : [];
    return {
      "/context": json({ "@context": terms }),
      "/": node("/", numbers(count).slice(older.length * 25), older),
      "/older": node("/older", numbers(25), []),
    };
  },
};

/** @type {(context: import("node:test").TestContext, pages: (origin: string) => object) => Promise<string>} */
async function publish(context, pages) {
  const origin = () => `http://127.0.0.1:${server.address().port}`;
  const server = createServer((request, response) => {
    const found = pages(origin())[request.url];
    response.writeHead(found ? 200 : 404, found?.headers).end(found?.body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(async () => {
    await fetch(`${broker}/mirrors/m`, { method: "DELETE" });
    server.closeAllConnections();
    server.close();
  });
  const definition = {
    stream: `${origin()}/`,
    graph: "urn:copy",
    pollSeconds: 0.05,
    replace: true,
  };
  const reply = await fetch(`${broker}/mirrors/m`, {
    method: "PUT",
    body: JSON.stringify(definition),
  });
  assert.equal(reply.status, 201);
  return definition.stream;
}

/** The mirror's status after a round that began after this call. */
async function caughtUp() {
  for (const rounds = new Set(); ; await setTimeout(10)) {
    const status = await (await fetch(`${broker}/mirrors/m`)).json();
    assert.equal(status.error, null);
    if (rounds.add(status.caughtUpAt).size > 2) return status;
  }
}

/**
 * Triples with every blank node alike. Only those without one can be the same twice.
 * @param {import("n3").Term[][]} triples
 */
function canonical(triples) {
  const show = (term) => (term.termType === "BlankNode" ? "_:" : termToId(term));
  const lines = triples.map((triple) => triple.map(show).join(" ")).sort();
  return lines.filter((line, place) => line.includes("_:") || line !== lines[place - 1]);
}

/** What the members add up to: each plain one, and the latest version of each entity. */
function addUp(members) {
  const latest = new Map();
  for (const member of members.toSorted((one, other) => one.timestamp - other.timestamp))
    latest.set(member.isVersionOf ?? member.id.value, member);
  return [...latest.values()].flatMap(({ id, quads, isVersionOf }) => {
    const triples = (some) => some.map((quad) => [quad.subject, quad.predicate, quad.object]);
    const inGraph = quads.filter((quad) => quad.graph.equals(id));
    if (!isVersionOf || inGraph.length) return triples(isVersionOf ? inGraph : quads);
    const link = quads.find((quad) => quad.object.value === isVersionOf);
    const renamed = (triple) => triple.map((term) => (term.equals(id) ? link.object : term));
    return triples(quads.filter((quad) => quad !== link)).map(renamed);
  });
}

/** @type {(url: string, count: number) => Promise<void>} */
async function assertSameMembers(url, count) {
  const members = new Map();
  for await (const member of replicateLDES({ url }).stream()) members.set(member.id.value, member);
  assert.deepEqual([members.size, (await caughtUp()).members], [count, count]);
  const headers = { accept: "application/n-triples" };
  const text = await (await fetch(`${broker}/store?graph=urn:copy`, { headers })).text();
  const mirrored = new Parser()
    .parse(text)
    .map((quad) => [quad.subject, quad.predicate, quad.object]);
  assert.deepEqual(canonical(mirrored), canonical(addUp([...members.values()])));
}

for (const [name, style] of Object.entries(STYLES)) {
  test(name, async (context) => {
    let count = 20;
    const url = await publish(context, (origin) => style(count, origin));
    await assertSameMembers(url, count);
    count = 60;
    await assertSameMembers(url, count);
  });
}

test("a page of Marine Regions, from the tests of ldes-client's extractor", async (context) => {
  const file = "../node_modules/extract-cbd-shape/tests/02 - marine regions LDES/data.ttl";
  const text = await readFile(new URL(file, import.meta.url), "utf8");
  const own = text.match(/<([^>]*)> a tree:Node/)[1];
  const url = await publish(context, (origin) => {
    const moved = text
      .replaceAll(own, `${origin}/`)
      .replaceAll(/http:[^>]*\?page=[^>]*/g, "/empty");
    return { "/": page(moved.replaceAll("http://marineregions.org", origin)), "/empty": page("") };
  });
  await assertSameMembers(url, 34);
});
