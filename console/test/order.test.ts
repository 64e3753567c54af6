import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Console, eventually, launch, serve } from "./harness";

const browser = await launch();
after(() => browser.close());

const PREFIXES = "PREFIX : <urn:x:> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>";
const at = (seconds: string): string => `"2030-01-01T00:00:${seconds}Z"^^xsd:dateTime`;

/** The first cells. Rows that have left are waited out. */
const hasOrder = (ui: Console, names: string) =>
  eventually(async () => (await ui.rows()).map(([name]) => name).join(" "), names);

test("a live result has the order of Run once, before and after a change", async (t) => {
  const broker = await serve(t);
  const ui = await Console.open(t, browser, broker.url);
  const cases = [
    [
      "?s ?t { ?s :t ?t } ORDER BY DESC(?t)",
      `:a :t ${at("00.25")} . :b :t ${at("00.5")}`,
      `:c :t ${at("00.3")}`,
      ":b :a",
      ":b :c :a",
    ],
    [
      "?s ?t { ?s :d ?t } ORDER BY ?t",
      `:a :d "PT2H"^^xsd:duration . :b :d "PT90M"^^xsd:duration`,
      `:c :d "PT6000S"^^xsd:duration`,
      ":b :a",
      ":b :c :a",
    ],
    [
      "?s ?t { ?s :is ?o OPTIONAL { ?s :u ?t } } ORDER BY ?t",
      ":a :is 1 ; :u 5 . :b :is 1",
      ":c :is 1 ; :u 2",
      ":b :a",
      ":b :c :a",
    ],
    [
      "?k { ?s :in ?k } GROUP BY ?k ORDER BY DESC(COUNT(?s))",
      ":p :in :a, :b . :q :in :b",
      ":r :in :a . :s :in :a",
      ":b :a",
      ":a :b",
    ],
    ["?s { ?s :hidden ?t } ORDER BY ?t", ":a :hidden 10 . :b :hidden 9", ":c :hidden 9.5", ":b :a", ":b :c :a"],
    ["?s { ?s :key ?t } ORDER BY ?t DESC(?s)", ":a :key 1 . :b :key 1", ":c :key 1", ":b :a", ":c :b :a"],
  ] as const;
  for (const [query, first, second, before, after] of cases) {
    await broker.update(`${PREFIXES} INSERT DATA { ${first} }`);
    await ui.subscribe(`${PREFIXES} SELECT ${query}`);
    await hasOrder(ui, before);
    await broker.update(`${PREFIXES} INSERT DATA { ${second} }`);
    await hasOrder(ui, after);
    await ui.button("Close").click();
    await ui.button("Run once").click();
    await hasOrder(ui, after);
    await ui.button("Close").click();
  }
  assert.deepEqual(ui.problems, []);
});

test("a heading has the broker sort the same rows", async (t) => {
  const broker = await serve(t);
  const insert = (triples: string) => broker.update(`${PREFIXES} INSERT DATA { GRAPH :g { ${triples} } }`);
  await insert(`:a :t ${at("00.5")} . :c :t ${at("00.25")} . :d :t ${at("01")} . :e :t ${at("00")}`);
  const ui = await Console.open(t, browser, broker.url);
  await ui.subscribe(`${PREFIXES} # FROM here\nSELECT * FROM :g { ?s :t ?t } ORDER BY ?s LIMIT 3 # The end`);
  await hasOrder(ui, ":a :c :d");
  await ui.button("?t").click();
  await hasOrder(ui, ":c :a :d");
  await insert(`:b :t ${at("00.3")}`);
  await hasOrder(ui, ":c :b :a");
  await ui.button("?t").press("Enter");
  await hasOrder(ui, ":a :b :c");
  await ui.page.locator("[aria-sort=descending] :focus").press("Enter");
  await ui.page.locator("[aria-sort]").waitFor({ state: "detached" });
  assert.deepEqual(ui.problems, []);
});
