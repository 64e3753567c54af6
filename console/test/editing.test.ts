import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Console, eventually, launch, type Scope, serve } from "./harness";

const browser = await launch();
after(() => browser.close());

const VALUES = "SELECT ?v { ?s <urn:p> ?v }";

async function start(scope: Scope) {
  const broker = await serve(scope);
  return { broker, ui: await Console.open(scope, browser, broker.url) };
}

test("texts, cards and the theme outlast a reload", async (t) => {
  const { broker, ui } = await start(t);
  const scheme = () => ui.page.evaluate(() => getComputedStyle(document.documentElement).colorScheme);
  await ui.subscribe("ASK {}");
  await ui.button("Stop").click();
  await ui.subscribe(VALUES);
  await ui.type("Query", "SELECT ?half");
  await ui.type("Update", "CLEAR ALL");
  await ui.button("Switch between light and dark").click();
  assert.equal(await scheme(), "dark");
  await broker.update("INSERT DATA { <urn:a> <urn:p> 1 }");
  await ui.page.reload();
  await ui.hasRows(["1"]);
  assert.deepEqual(await ui.page.locator(".result .state").allTextContents(), ["Live", "Stopped"]);
  assert.deepEqual(
    [await ui.text("Query"), await ui.text("Update"), await scheme()],
    ["SELECT ?half", "CLEAR ALL", "dark"],
  );
  assert.deepEqual(ui.problems, []);
});

test("a link holds a query with its dataset, or an update, and runs neither", async (t) => {
  const { broker, ui } = await start(t);
  await broker.update("INSERT DATA { GRAPH <urn:g> { <urn:a> <urn:p> 1 } GRAPH <urn:h> { <urn:a> <urn:p> 2 } }");
  const query =
    "SELECT ?v { { ?s <urn:p> ?v } UNION { GRAPH ?g { ?s <urn:p> ?v } } } ORDER BY DESC(?v + 0) # 100% & more";
  const link = new URLSearchParams({ query, "default-graph-uri": "urn:g", "named-graph-uri": "urn:h" });
  await ui.type("Update", "INSERT DATA { <urn:b> <urn:q> 1 }");
  await ui.button("Repeat").click();
  await ui.sees(/^Committed/);
  const sent: string[] = [];
  ui.page.on("request", (request) => /\/update/.test(request.url()) && sent.push(request.url()));
  await ui.page.goto(`${broker.url}/#workbench?${link}&update=DROP+ALL`);
  await ui.sees("This came from a link, and has not been sent");
  assert.equal(await ui.button("Repeat").getAttribute("aria-pressed"), "false");
  assert.equal(await ui.page.locator(".result").count(), 0);
  await ui.page.reload();
  assert.deepEqual([await ui.text("Query"), await ui.text("Update")], [query, "DROP ALL"]);
  await ui.sees("This came from a link, and has not been sent");
  assert.doesNotMatch(await ui.page.evaluate(() => JSON.stringify(localStorage)), /DROP ALL/);
  await ui.button("Subscribe").click();
  await ui.hasRows(["2"], ["1"]);
  await ui.button("Copy link").first().click();
  await ui.sees("Copied");
  assert.equal(await ui.clipboard(), `${broker.url}/#workbench?${link}`);

  await ui.button("Remove").click();
  await ui.type("Query", VALUES);
  await ui.button("Run once").click();
  await ui.sees(/^0 rows in/);
  assert.deepEqual(await broker.column("SELECT ?o { <urn:b> <urn:q> ?o }"), ["1"]);
  assert(sent.length <= 1, "at most the repeat that was due while the link was opened");
  assert.deepEqual(ui.problems, []);
});

test("the history has what was run, and the text that a choice from it replaced", async (t) => {
  const { ui } = await start(t);
  const open = async (): Promise<string[]> => {
    await ui.button("History").first().click();
    return ui.page.locator(".history code").allTextContents();
  };
  for (const sparql of [VALUES, "ASK {}", VALUES]) {
    await ui.subscribe(sparql);
    await ui.button("Close").click();
  }
  await ui.type("Query", "SELECT ?draft");
  await ui.page.reload();
  assert.deepEqual(await open(), [VALUES, "ASK {}"]);
  await ui.page.getByRole("searchbox", { name: "Filter", exact: true }).fill("ask");
  await ui.page.locator(".history").getByRole("button").click();
  assert.equal(await ui.text("Query"), "ASK {}");
  assert.deepEqual(await open(), ["SELECT ?draft", VALUES, "ASK {}"]);
  await ui.button("Clear").click();
  await ui.page.reload();
  assert.deepEqual(await open(), []);
  assert.deepEqual(ui.problems, []);
});

test("graphs, classes, properties and variables are completed", async (t) => {
  const { broker, ui } = await start(t);
  const sosa = "http://www.w3.org/ns/sosa/";
  await broker.update(`INSERT DATA { GRAPH <urn:plant> { <urn:x:oven> a <${sosa}Sensor> ; <urn:x:temperature> 180 } }`);
  await ui.type("Query", "PREFIX x: <urn:x:> SELECT ?celsius ");
  for (const [typed, suggestion] of [
    ["FROM <urn:p", "<urn:plant>"],
    [" { ?s a Sens", "sosa:Sensor"],
    [" ; x:te", "x:temperature"],
    [" ?c", "?celsius"],
  ] as const) {
    await ui.page.keyboard.type(typed);
    await eventually(() => ui.page.locator(".cm-completionLabel").allTextContents(), [suggestion]);
    await ui.page.locator(".cm-tooltip-autocomplete:not(.cm-tooltip-autocomplete-disabled)").waitFor();
    await ui.page.keyboard.press("Tab");
  }
  await ui.page.keyboard.type(" }");
  const query = "PREFIX x: <urn:x:> SELECT ?celsius FROM <urn:plant> { ?s a sosa:Sensor ; x:temperature ?celsius }";
  assert.equal(await ui.text("Query"), `PREFIX sosa: <${sosa}>\n${query}`);
  await ui.page.keyboard.press("ControlOrMeta+Enter");
  await ui.hasRows(["180"]);
  assert.deepEqual(ui.problems, []);
});
