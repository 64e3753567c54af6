import assert from "node:assert/strict";
import { after, test } from "node:test";
import { type Broker, Console, eventually, launch, type Scope, serve } from "./harness";
import { ask, cells, fitsNarrow, go, hasCells, hasFact, LOOPBACK, logIn, mock, region, secured } from "./screens";

const browser = await launch();
after(() => browser.close());

const DEVICES = Array.from({ length: 40 }, (_, n) => `:d${n} :temp ${n * 8} ; :faulty ${n >= 20} .`).join(" ");

async function start(scope: Scope) {
  const broker = await serve(scope, LOOPBACK);
  return { broker, ui: await Console.open(scope, browser, broker.url) };
}

const settings = ({ page }: Console) => page.getByLabel("Settings in JSON");

async function open(ui: Console, kind: string, name: string): Promise<void> {
  await go(ui, "definitions", { kind, name });
  await region(ui, "Status").getByRole("heading", { name, exact: true }).waitFor();
  await ui.button("Save").waitFor();
}

async function edit(ui: Console, from: string | RegExp, to: string): Promise<void> {
  await settings(ui).fill((await settings(ui).inputValue()).replace(from, to));
}

async function save(ui: Console): Promise<void> {
  await ui.button("Save").click();
  await ui.sees("Saved");
}

async function tagOf(broker: Broker, path: string): Promise<string | null> {
  return (await ask(broker, `GET ${path}`)).headers.get("etag");
}

test("each example makes a definition, which saving unedited leaves as it is", async (t) => {
  const { broker, ui } = await start(t);
  const url = await mock(t, (_, reply) => reply.writeHead(404).end());
  await broker.update(`PREFIX : <urn:plant:> INSERT DATA { ${DEVICES} }`);
  await go(ui, "definitions");
  await ui.sees("Begin from an example");
  const examples = await ui.page
    .locator(".gallery a")
    .evaluateAll((all) => all.map((it) => it.getAttribute("href")?.split("=")[1] ?? ""));
  const kinds = new Set<string>();
  for (const name of examples) {
    await go(ui, "definitions", { new: name });
    await ui.page.getByLabel("Name", { exact: true }).fill(name);
    await edit(ui, /(https|mqtt):\/\/\w+\.example(:\d+)?/, name === "mqtt" ? url.replace("http", "mqtt") : url);
    await ui.button("Create").click();
    await ui.button("Save").waitFor();
    const kind = /kind=(\w+)/.exec(await ui.page.evaluate(() => location.hash))?.[1] ?? "";
    const before = await tagOf(broker, `/${kind}/${name}`);
    await save(ui);
    assert.equal(await tagOf(broker, `/${kind}/${name}`), before, name);
    kinds.add(kind);
  }
  assert.deepEqual([...kinds].sort(), ["mirrors", "models", "rules", "shapes", "sources", "subscriptions"]);

  await ui.page.getByLabel("Find a definition").fill("ALERT");
  await eventually(() => ui.page.locator(".entry b").allTextContents(), ["alert"]);
  await ui.page.getByText("What the settings can have").click();
  await eventually(async () => (await cells(ui, "Members")).some(([member]) => member === "push.secret"), true);
  await fitsNarrow(ui);
  assert.deepEqual(ui.problems, []);
});

test("saving a definition unedited keeps its rarer members, and the digits of its numbers", async (t) => {
  const { broker, ui } = await start(t);
  const url = await mock(t, (_, reply) => reply.writeHead(404).end());
  const [sparql, update] = ["SELECT ?v { ?s <urn:p> ?v }", "INSERT DATA { [] <urn:p> ?v }"];
  const secrets = { token: "hush", headers: { "x.key": "hush" } };
  const body = '{"one":1.0,"thousand":1e3,"none":null,"list":[],"object":{}}';
  for (const [kind, name, members] of [
    ["subscriptions", "numbers", `{"sparql":"${sparql}","push":{"url":"${url}","body":${body}}}`],
    ["subscriptions", "keyless", { sparql, alert: { key: [] }, "named-graph-uri": "urn:g", metadata: { title: "T" } }],
    ["sources", "fetch", { update, fields: { v: {} }, url, parameters: { key: "hush" }, records: "$.a", ...secrets }],
    ["sources", "crawl", { crawl: { start: url, exclude: [], maxDepth: 0, sitemaps: false } }],
    [
      "mirrors",
      "copy",
      { stream: url, graph: "urn:g", replace: true, pollSeconds: 30, timezone: "+01:00", ...secrets },
    ],
    ["rules", "apart", { ruleset: "rdfs", from: "urn:a", into: "urn:b" }],
  ] as const) {
    await ask(broker, `PUT /${kind}/${name}`, members);
    const before = await tagOf(broker, `/${kind}/${name}`);
    await open(ui, kind, name);
    await save(ui);
    assert.equal(await tagOf(broker, `/${kind}/${name}`), before, name);
  }
});

test("a fault is shown where it is, and a name in use is not taken", async (t) => {
  const { broker, ui } = await start(t);
  await ask(broker, "PUT /rules/taken", { ruleset: "rdfs" });
  await go(ui, "definitions", { new: "rules" });
  for (const [name, cause] of [
    ["..", /^give it a name/],
    ["a/run", /^a name is 1 to 128/],
    ["taken", /exists already$/],
  ] as const) {
    await ui.page.getByLabel("Name", { exact: true }).fill(name);
    await ui.page.keyboard.press("Enter");
    await ui.sees(cause);
  }
  await ui.page.getByLabel("Name", { exact: true }).fill("mine");
  await ui.button("Add a rule").press("Enter");
  await ui.page.keyboard.insertText("CONSTRUCT { oops");
  await ui.page.keyboard.press("ControlOrMeta+Enter");
  await ui.page.getByRole("textbox", { name: "Rule 2" }).getByRole("alert").waitFor();
  await settings(ui).fill("{ into: 1 }");
  await ui.button("Create").click();
  await ui.sees(/^the settings are not JSON/);
  assert.deepEqual(
    (await (await ask(broker, "GET /rules")).json()).map(({ rules }: { rules: [] }) => rules),
    [[]],
  );
});

test("an edit keeps stored secrets and long numbers, and a secret stays with its URL", async (t) => {
  const { broker, ui } = await start(t);
  const received: string[] = [];
  const url = await mock(t, async (asked, reply) => {
    received.push(`${asked.url} ${asked.headers["x-key"]} ${Buffer.concat(await asked.toArray())}`);
    reply.end();
  });
  const push = `{"url":"${url}/hook","headers":{"x-key":"hush"},"body":{"chat":12345678901234567891,"text":"one"}}`;
  await ask(broker, "PUT /subscriptions/hot", `{"sparql":"SELECT ?v\\r\\n{ ?s <urn:p> ?v }","push":${push}}`);
  await open(ui, "subscriptions", "hot");
  await edit(ui, '"one"', '"two"');
  await save(ui);
  await broker.update("INSERT DATA { <urn:a> <urn:p> 1 }");
  await eventually(async () => received, ['/hook hush {"chat":12345678901234567891,"text":"two"}']);
  assert.match((await (await ask(broker, "GET /subscriptions/hot")).json()).query, /\r\n/);

  await edit(ui, "/hook", "/elsewhere");
  await ui.button("Save").click();
  await ui.sees(/^"push.headers" cannot be kept, since "push.url" has changed/);
  await edit(ui, '{ "keep": true }', '{ "x-key": "fresh" }');
  await save(ui);
  assert.doesNotMatch(await settings(ui).inputValue(), /fresh/);
  await broker.update("INSERT DATA { <urn:a> <urn:p> 2 }");
  await eventually(async () => received[1]?.split(" {")[0], "/elsewhere fresh");
});

test("another's change is followed, and is overwritten only after it has been shown", async (t) => {
  const { broker, ui } = await start(t);
  const theirs = (retention: string) => ask(broker, "PUT /subscriptions/hot", { sparql: "ASK {}", retention });
  const stored = async () => (await (await ask(broker, "GET /subscriptions/hot")).json()).settings.retention;
  await theirs("P1D");
  await open(ui, "subscriptions", "hot");
  await theirs("P2D");
  await eventually(async () => (await settings(ui).inputValue()).includes("P2D"), true);

  await edit(ui, "P2D", "P9D");
  await go(ui, "overview");
  await theirs("P3D");
  await open(ui, "subscriptions", "hot");
  await ui.sees("Unsaved changes");
  await ui.button("Save").click();
  await ui.sees("Not saved");
  assert.equal(await stored(), "P3D");
  await ui.button("Compare and overwrite").click();
  await hasCells(ui, "Differences", ["retention", "P3D", "P9D"]);
  await ui.button("Overwrite").click();
  await ui.sees("Saved");
  assert.equal(await stored(), "P9D");

  await edit(ui, "P9D", "P8D");
  await theirs("P4D");
  await ui.button("Discard my changes").click();
  await eventually(async () => (await settings(ui).inputValue()).includes("P4D"), true);
});

test("a change that discards a feed, and a deletion, are confirmed first", async (t) => {
  const { broker, ui } = await start(t);
  await ask(broker, "PUT /subscriptions/all", "CONSTRUCT WHERE { ?s ?p ?o }");
  const before = await tagOf(broker, "/subscriptions/all");
  await open(ui, "subscriptions", "all");
  await edit(ui, '"notifications"', '"entities", "class": "urn:C"');
  await ui.button("Save").click();
  await ui.sees("This discards its feed.");
  await ui.page.keyboard.press("Escape");
  await ui.sees("Not saved");
  assert.equal(await tagOf(broker, "/subscriptions/all"), before);

  await ui.button("Delete").press("Enter");
  await ui.sees("Delete all?");
  await ui.page.keyboard.press("Shift+Tab");
  await ui.page.keyboard.press("Enter");
  await ui.sees("Begin from an example");
  assert.deepEqual(await (await ask(broker, "GET /subscriptions")).json(), []);
});

test("a source is tried on a sample before it is stored", async (t) => {
  const { broker, ui } = await start(t);
  await broker.update("INSERT DATA { <urn:plant:device:oven> <urn:plant:temp> 'old' }");
  await go(ui, "definitions", { new: "mqtt" });
  await ui.page.getByLabel("Sample records").fill('{"temp": 180.5}');
  await ui.page.getByLabel("Topic").fill("site/oven/up");
  await ui.button("Try").click();
  await ui.sees("1 record would add 1 triple and remove 1");
  assert.match(await ui.page.locator("ins").innerText(), /^<urn:plant:device:oven> <urn:plant:temp> "180.5"\^\^/);
  const buffer = Buffer.from("\ufefftemp\r\n1\r\nwarm\r\n", "utf16le");
  await ui.page.getByLabel("Sample file").setInputFiles({ name: "a.csv", mimeType: "text/csv", buffer });
  await ui.sees(/^row 2 \(line 3\), field "temp": "warm" is not a value of xsd:decimal/);
  await edit(ui, "xsd:decimal", `urn:${"long".repeat(17_000)}`);
  await ui.button("Try").click();
  await ui.sees(/^it is too long to be tried here/);
  assert.deepEqual(await broker.column("SELECT ?o { ?s ?p ?o }"), ["old"]);
  assert.deepEqual(await (await ask(broker, "GET /sources")).json(), []);
});

test("sources and crawls are run, and show their runs, rejected records and faults", async (t) => {
  const { broker, ui } = await start(t);
  const pages: Record<string, string | undefined> = {
    "/data": '[{"temp":1},{"heat":"<img src=x>"}]',
    "/": '<p itemscope><b itemprop="https://schema.org/name">Council</b><a href="/bad">more</a>',
  };
  const url = await mock(t, ({ url = "" }, reply) => {
    reply
      .writeHead(pages[url] ? 200 : url === "/bad" ? 500 : 404, {
        "content-type": url === "/" ? "text/html" : "text/plain",
      })
      .end(pages[url]);
  });
  await ask(broker, "PUT /sources/fetch", { url: `${url}/data`, update: "INSERT DATA { <urn:a> <urn:temp> ?temp }" });
  await ask(broker, "PUT /sources/crawl", { crawl: { start: `${url}/`, delay: "PT0S" } });
  const runs = async () => (await cells(ui, "Last runs")).map((row) => row.slice(1, 3).join("; "));

  await open(ui, "sources", "fetch");
  await ui.button("Run now").click();
  await eventually(runs, ["1 record, 1 rejected; 1"]);
  assert.equal((await cells(ui, "Rejected records"))[0]?.[2], '{"heat":"<img src=x>"}');
  pages["/data"] = undefined;
  await ui.button("Run now").click();
  await region(ui, "Sources and crawls")
    .getByRole("link", { name: /^fetch failed .*404/ })
    .waitFor();
  await fitsNarrow(ui);

  await open(ui, "sources", "crawl");
  await ui.button("Run now").click();
  await eventually(runs, ["2 pages, 1 changed, 1 failed; 1"]);
  await hasCells(ui, "Faults of pages", [`${url}/bad`, "the server answered 500 Internal Server Error"]);
  assert.deepEqual([await ui.page.locator("img").count(), ui.problems], [0, []]);
});

test("models, shapes, rules, alerts and mirrors show what they have found", async (t) => {
  const { broker, ui } = await start(t);
  const prefix = "PREFIX : <urn:plant:> PREFIX sh: <http://www.w3.org/ns/shacl#>";
  await broker.update(`${prefix} INSERT DATA { ${DEVICES} }`);
  const sparql = `${prefix} SELECT ?temp ?faulty { ?d :temp ?temp ; :faulty ?faulty }`;
  const { scores } = await (
    await ask(broker, "PUT /models/m", { sparql, label: "faulty", stages: [{ type: "decision-tree" }] })
  ).json();
  await open(ui, "models", "m");
  assert.deepEqual((await cells(ui, "Scores"))[0]?.slice(0, 2), ["accuracy", String(scores.accuracy)]);
  await ui.button("Train again").click();
  await hasFact(ui, "Version", "2");

  await ask(
    broker,
    "PUT /shapes/s?mode=report",
    `${prefix} :S sh:targetSubjectsOf :temp ; sh:property [ sh:path :temp ; sh:maxInclusive 400 ; sh:message "too hot" ] .`,
  );
  await open(ui, "shapes", "s");
  await hasFact(ui, "Conforms", "yes");
  await broker.update(`${prefix} INSERT DATA { :kiln :temp 900 }`);
  await ui.hasRows(["urn:plant:kiln", "too hot", "sh:Violation"]);
  await hasFact(ui, "Conforms", "no");

  await ask(broker, "PUT /rules/r", { rules: [`${prefix} CONSTRUCT { ?d a :Hot } { ?d :temp ?t FILTER(?t > 300) }`] });
  await open(ui, "rules", "r");
  await hasFact(ui, "Triples inferred", "3");

  await ask(broker, "PUT /subscriptions/hot", { sparql: `${prefix} SELECT ?d { ?d :temp 900 }`, alert: {} });
  await open(ui, "subscriptions", "hot");
  await hasFact(ui, "Firing", "1");
  await ui.hasRows([":kiln"]);

  await ask(broker, "PUT /subscriptions/all", `${prefix} CONSTRUCT WHERE { :kiln ?p ?o }`);
  await ask(broker, "PUT /mirrors/copy", { stream: `${broker.url}/subscriptions/all/ldes`, graph: "urn:copy" });
  await open(ui, "mirrors", "copy");
  await region(ui, "Status").getByText("following").waitFor();
  await ui.page.getByRole("link", { name: "urn:copy" }).click();
  await hasCells(ui, "Classes", ["urn:plant:Hot", "1"]);
  assert.deepEqual(ui.problems, []);
});

test("a reader manages its own definitions, and only looks at one that is granted to it", async (t) => {
  const { broker, tokens } = await secured(t, "owner --scope read,write", "reader");
  await ask(broker, "PUT /subscriptions/shared", { sparql: "ASK {}", grant: ["reader"] }, tokens[0]);
  await ask(broker, "PUT /subscriptions/private", "ASK {}", tokens[0]);
  const ui = await Console.open(t, browser, broker.url);
  await logIn(ui, tokens[0]);
  await open(ui, "subscriptions", "shared");
  await edit(ui, "reader", "unsaved");
  await ui.page.getByText(/^Log out/).click();
  await logIn(ui, tokens[1]);

  await ui.hasRows(["truexsd:boolean"]);
  assert.deepEqual([await ui.button("Save").count(), await ui.button("Delete").count()], [0, 0]);
  assert.doesNotMatch(await settings(ui).inputValue(), /unsaved/);
  await region(ui, "Rules").getByText(/write/).waitFor();
  await go(ui, "definitions", { new: "alert" });
  await ui.page.getByLabel("Name", { exact: true }).fill("mine");
  await ui.page.keyboard.press("Enter");
  await eventually(() => ui.page.locator(".entry b").allTextContents(), ["mine", "shared"]);
  assert.deepEqual(ui.problems, []);
});
