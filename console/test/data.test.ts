import assert from "node:assert/strict";
import { request } from "node:http";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { Console, eventually, launch, type Scope, scratchFolder, serve } from "./harness";
import { ask, fitsNarrow, go, hasCells, logIn, mock, region, secured } from "./screens";

const browser = await launch();
after(() => browser.close());

const OVENS = "PREFIX : <urn:> :a a :Oven ; :temp 1 . :b a :Oven . :c a :Fridge .";

async function start(scope: Scope, flags = ["--memory"]) {
  const broker = await serve(scope, flags);
  const ui = await Console.open(scope, browser, broker.url);
  await go(ui, "data");
  return { broker, ui };
}

/** Each file has a media type that would mislead the broker, as some systems give. */
async function drop({ page }: Console, files: Record<string, string | Buffer>): Promise<void> {
  const contents = Object.entries(files).map(([name, content]) => [name, [...Buffer.from(content)]] as const);
  await page.locator("main").evaluate((target, all) => {
    const event = new Event("drop", { bubbles: true, cancelable: true });
    const files = all.map(([name, bytes]) => new File([new Uint8Array(bytes)], name, { type: "application/xml" }));
    target.dispatchEvent(Object.assign(event, { dataTransfer: { files } }));
  }, contents);
}

async function load(ui: Console, files: Record<string, string | Buffer>, graph?: string): Promise<void> {
  await drop(ui, files);
  await ui.page.getByLabel("Into").selectOption(graph ? "named" : "default");
  if (graph) await ui.page.getByLabel("Graph IRI").fill(graph);
  await ui.button("Load").press("Enter");
}

test("files that are dropped on any screen go to the chosen graph, and its classes and properties are counted", async (t) => {
  const ui = await Console.open(t, browser, (await serve(t)).url);
  await load(ui, { "ovens.ttl": OVENS, "more.nt.gz": gzipSync("<urn:d> <urn:temp> <urn:a> .") }, "<urn:g?a&b>");
  await ui.sees(/^Loaded ovens.ttl, more.nt.gz in .*: 5 triples added\.$/);
  await hasCells(ui, "Graphs", ["The default graph", "0"], ["urn:g?a&b", "5"]);
  await hasCells(ui, "Classes", ["urn:Oven", "2"], ["urn:Fridge", "1"]);
  await hasCells(ui, "Properties", ["rdf:type", "3"], ["urn:temp", "2"]);

  await load(ui, { "one.ttl": "<urn:x> a <urn:X> .", "ALL.TRIG": "<urn:x> <urn:p> 1 . <urn:h> { <urn:y> a <urn:Y> }" });
  await hasCells(ui, "Graphs", ["The default graph", "2"], ["urn:g?a&b", "5"], ["urn:h", "1"]);
  await hasCells(ui, "Classes", ["urn:X", "1"]);
  await ui.page.getByRole("link", { name: "urn:g?a&b" }).press("Enter");
  await hasCells(ui, "Classes", ["urn:Oven", "2"], ["urn:Fridge", "1"]);
  await ui.page.getByLabel("Filter the classes").fill("FRI");
  await hasCells(ui, "Classes", ["urn:Fridge", "1"]);
  await ui.page.getByLabel("Filter the classes").fill('") || true || ("\\');
  await ui.sees("None matches.");
  await fitsNarrow(ui);
  assert.deepEqual(ui.problems, []);
});

test("a replacement is confirmed, and reaches only one graph", async (t) => {
  const { broker, ui } = await start(t);
  await broker.update("INSERT DATA { <urn:old> <urn:p> 1 GRAPH <urn:kept> { <urn:s> <urn:p> 1 } }");
  await ui.page.getByLabel("Replace what the graph holds").check();
  await load(ui, { "new.trig": "<urn:new> <urn:p> 1, 2 ." });
  await ui.button("Cancel").press("Enter");
  assert.deepEqual(await broker.column("SELECT ?s { ?s ?p ?o }"), ["urn:old"]);
  await ui.button("Load").click();
  await ui.button("Replace").click();
  await ui.sees(/: 2 triples added, 1 removed\.$/);
  await hasCells(ui, "Graphs", ["The default graph", "2"], ["urn:kept", "1"]);
});

test("a file that cannot be loaded is named, with the cause", async (t) => {
  const { broker, ui } = await start(t, ["--memory", "--max-body", "20KiB"]);
  for (const [files, cause] of [
    [
      { "good.ttl": OVENS, "bad.ttl": "<urn:a> <urn:p> 1 .\n<urn:a> oops" },
      /^Not loaded: .*bad\.ttl.*line 2, column 9/,
    ],
    [{ "photo.png": "?" }, /^Not loaded: .*photo\.png.*an extension such as \.ttl/],
    [{ "export.nt": "" }, /^Not loaded: export\.nt is empty/],
    [{ "readings.csv": "a,b" }, /^Not loaded: readings\.csv has records/],
    [{ "large.ttl": "#".repeat(30_000) }, /^Not loaded: .*--max-body/],
  ] as const) {
    await load(ui, files);
    await ui.sees(cause);
  }
  assert.deepEqual(await broker.column("SELECT ?s { ?s ?p ?o }"), []);
});

test("a chosen CSV file goes through a source", async (t) => {
  const { broker, ui } = await start(t);
  await ask(broker, "PUT /sources/temps", { update: "INSERT DATA { [] <urn:temp> ?temp }" });
  const file = { name: "temps.csv", mimeType: "application/vnd.ms-excel", buffer: Buffer.from("temp\n1\n2\n") };
  await region(ui, "Load files").locator("[type=file]").setInputFiles(file);
  await ui.page.getByLabel("Into").selectOption("temps");
  await ui.button("Load").click();
  await ui.sees(/^Loaded temps.csv in .*: 2 records, 2 triples added\.$/);
  await hasCells(ui, "Properties", ["urn:temp", "2"]);
});

test("a load shows its progress, and commits once though it is stopped and its reply is lost", async (t) => {
  const broker = await serve(t);
  const fates = ["held", "lost"];
  const url = await mock(t, (asked, reply) => {
    const fate = asked.url?.startsWith("/store") && fates.shift();
    const onward = request(broker.url + asked.url, { method: asked.method, headers: asked.headers }, (answer) => {
      if (fate === "lost") reply.destroy();
      else if (!fate) answer.pipe(reply.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    asked.pipe(onward).on("error", () => reply.destroy());
  });
  const ui = await Console.open(t, browser, url);
  await go(ui, "data");
  await load(ui, { "blank.ttl": "[] <urn:p> 1 ." });
  await ui.sees("The broker is reading blank.ttl");
  await ui.page.getByRole("progressbar").waitFor();
  await eventually(() => broker.column("SELECT ?o { ?s ?p ?o }"), ["1"]);
  await ui.button("Stop").click();
  await ui.sees(/^Stopped\./);
  await ui.button("Load").click();
  await ui.sees(/^Loaded blank.ttl/);
  assert.deepEqual([fates, await broker.column("SELECT ?o { ?s ?p ?o }")], [[], ["1"]]);
});

test("an IRI has a live description in both directions, in which data stays text", async (t) => {
  const { broker, ui } = await start(t);
  await broker.update(
    `PREFIX : <urn:> INSERT DATA { :a a :Oven ; :note "<img src=x>" . :shed :has :a GRAPH :g { :hall :has :a } }`,
  );
  await go(ui, "data", { graph: "default" });
  await region(ui, "Classes").getByRole("link", { name: "urn:Oven" }).click();
  await region(ui, "Referred to by").getByRole("link", { name: "urn:a" }).click();
  await hasCells(ui, "Properties", ["rdf:type", "urn:Oven"], ["urn:note", "<img src=x>"]);
  await hasCells(ui, "Referred to by", ["urn:has", "urn:hallin urn:g urn:shed"]);

  await broker.update("DELETE WHERE { <urn:a> ?p ?o } ; INSERT DATA { <urn:a> <urn:limit> [ <urn:max> 250 ] }");
  await hasCells(ui, "Properties", ["urn:limit", "a blank node urn:max 250"]);
  await region(ui, "Referred to by").getByRole("link", { name: "urn:has" }).click();
  await hasCells(ui, "As a property", ["urn:hall", "urn:ain urn:g"], ["urn:shed", "urn:a"]);
  await fitsNarrow(ui);

  await ui.page.getByRole("textbox", { name: "IRI to describe" }).fill("urn:a> ?p ?o } #");
  await ui.page.keyboard.press("Enter");
  await ui.sees(/^this is not an absolute IRI/);
  await eventually(async () => (await ask(broker, "GET /subscriptions")).json(), []);
  assert.deepEqual([await ui.page.locator("img").count(), ui.problems], [0, []]);
});

test("a description that outgrows its bound is no longer subscribed to", async (t) => {
  const { broker, ui } = await start(t);
  const subscribed = async () => (await ask(broker, "GET /subscriptions")).headers.get("x-total-count");
  await go(ui, "describe", { iri: "urn:Oven" });
  await eventually(subscribed, "3");
  await broker.update(`INSERT DATA { ${"[] a <urn:Oven> . ".repeat(2000)} }`);
  await ui.sees(/^These are 500 of more triples/);
  assert.equal(await region(ui, "Referred to by").getByRole("listitem").count(), 500);
  await eventually(subscribed, "2");
  await broker.update("DELETE WHERE { ?s ?p ?o }");
  await ui.sees("Nothing refers to it.");
});

test("a description is current again after a restart, whether its parts are large or small", async (t) => {
  const flags = ["--data", scratchFolder(t)];
  const { broker, ui } = await start(t, flags);
  const states = () => ui.page.locator("#description .state:visible").allTextContents();
  await broker.update(`INSERT DATA { ${"[] a <urn:Oven> . ".repeat(600)} }`);
  await go(ui, "describe", { iri: "urn:Oven" });
  await eventually(states, ["Live", "Live"]);
  await broker.stop();
  await eventually(states, ["Reconnecting", "Reconnecting"]);
  const restarted = await serve(t, flags, new URL(broker.url).port);
  await restarted.update("DELETE WHERE { ?s ?p ?o } ; INSERT DATA { <urn:Oven> <urn:p> <urn:Oven> }");
  for (const part of ["Properties", "Referred to by"]) await hasCells(ui, part, ["urn:p", "urn:Oven"]);
  await eventually(states, ["Live", "Live"]);
});

test("a word that is typed into a filter is searched for once", async (t) => {
  const { ui } = await start(t);
  await hasCells(ui, "Graphs", ["The default graph", "0"]);
  const searched = new Set<string>();
  await ui.page.exposeFunction("searched", (query: string) => searched.add(/"(o\w*)"/.exec(query)?.[1] ?? ""));
  await ui.page.getByLabel("Filter the graphs").evaluate((filter: HTMLInputElement) => {
    const { fetch, searched } = window as typeof window & { searched(query: unknown): void };
    window.fetch = (url, options) => {
      searched(options?.body);
      return fetch(url, options);
    };
    for (const letter of "oven") {
      filter.value += letter;
      filter.dispatchEvent(new Event("input"));
    }
  });
  await eventually(async () => [...searched].filter(Boolean), ["oven"]);
});

test("a client sees and loads only what its rights allow, and leaves nothing for the next", async (t) => {
  const rights = "--scope read,write --read-graph urn:own --write-graph urn:own";
  const { broker, tokens } = await secured(t, "admin --scope admin", `narrow ${rights}`);
  await broker.update("INSERT DATA { GRAPH <urn:private> { <urn:a> a <urn:Secret> } }", {
    authorization: `Bearer ${tokens[0]}`,
  });
  const ui = await Console.open(t, browser, broker.url);
  await logIn(ui, tokens[0]);
  await go(ui, "data");
  await hasCells(ui, "Classes", ["urn:Secret", "1"]);
  await ui.page.getByText(/^Log out/).click();
  await logIn(ui, tokens[1]);
  await hasCells(ui, "Graphs", ["The default graph", "0"]);
  await load(ui, { "ovens.ttl": OVENS });
  await ui.sees(/^Not loaded: this client may not write to the default graph/);
  await load(ui, { "ovens.ttl": OVENS }, "urn:own");
  await hasCells(ui, "Graphs", ["The default graph", "0"], ["urn:own", "4"]);
  assert.doesNotMatch((await ui.page.locator("#data").textContent()) ?? "", /Secret|private/);
  assert.deepEqual(ui.problems, []);
});
