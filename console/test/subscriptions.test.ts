import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Console, eventually, launch, serve } from "./harness";
import { ask, cells, fitsNarrow, go, LOOPBACK, logIn, mock, region, secured } from "./screens";

const browser = await launch();
after(() => browser.close());

const VALUES = "SELECT ?v { ?s <urn:p> ?v }";

test("among 300 subscriptions, those in trouble come first, by name and with the reason", async (t) => {
  const broker = await serve(t, LOOPBACK);
  let isDown = false;
  const url = await mock(t, (_, reply) => {
    reply.writeHead(isDown ? 500 : 200, { "content-type": "application/sparql-results+json" });
    reply.end('{"head":{"vars":[]},"results":{"bindings":[]}}');
  });
  await broker.update("INSERT DATA { <urn:a> <urn:p> 1, 2, 3, 4 }");
  const model = { sparql: VALUES, stages: [{ type: "isolation-forest" }], holdout: 0 };
  await ask(broker, "PUT /models/usual", model);
  await Promise.all(Array.from({ length: 297 }, (_, n) => ask(broker, `PUT /subscriptions/well-${n}`, VALUES)));
  await ask(broker, "PUT /subscriptions/x-hook", { sparql: VALUES, push: url });
  await ask(broker, "PUT /subscriptions/y-remote", `SELECT * { SERVICE <${url}/> { ?s ?p ?o } }`);
  await ask(
    broker,
    "PUT /subscriptions/z-paused",
    'SELECT (<https://w3id.org/triplewire#predict>("usual", 1) AS ?score) {}',
  );
  await ask(broker, "DELETE /models/usual");
  isDown = true;
  await broker.update("INSERT DATA { <urn:a> <urn:p> 5 }");

  const ui = await Console.open(t, browser, broker.url);
  await ui.page.getByRole("link", { name: "Subscriptions" }).click();
  await ui.sees("100 shown of 300 subscriptions, 3 in trouble");
  const [hook, remote, paused, well] = (await cells(ui, "Subscriptions")).map((row) => row.join("|"));
  assert.match(hook ?? "", /^x-hook.*\|failing its push is failing: .*500/);
  assert.match(remote ?? "", /^y-remote.*\|failing its last poll failed: .*500/);
  assert.match(paused ?? "", /^z-paused.*\|paused .*"usual"/);
  assert.match(well ?? "", /^well-0.*\|incremental\|/);
  await fitsNarrow(ui);
  await ui.button("Show more").click();
  await ui.sees(/^200 shown of 300/);
  await ui.page.getByRole("searchbox").fill("WELL-296");
  await ui.sees("1 subscription");

  await go(ui, "overview");
  const troubled = async () => (await cells(ui, "Trouble")).map(([name, , state]) => `${name} ${state}`);
  await eventually(troubled, ["x-hook failing", "y-remote failing", "z-paused paused"]);
  await ui.page.getByRole("link", { name: "x-hook" }).click();
  await ui.button("Try again").click();
  await ui.sees("Started again");
  isDown = false;
  await region(ui, "Status").getByRole("status").getByText("running").waitFor();
  assert.deepEqual(ui.problems, []);
});

test("a subscription has a rate and a lag, and its link keeps the focus", async (t) => {
  const broker = await serve(t);
  await ask(broker, "PUT /subscriptions/values", VALUES);
  const ui = await Console.open(t, browser, broker.url);
  await go(ui, "subscriptions");
  await ui.page.getByRole("link", { name: "Status" }).focus();
  await broker.update("INSERT DATA { <urn:a> <urn:p> 1 }");
  const figures = async () => (await cells(ui, "Subscriptions"))[0]?.slice(1, 5).join("|") ?? "";
  await eventually(async () => /^incremental\|(0\.\d|1)\/s\|[\d.]+ m?s\|1$/.test(await figures()) || figures(), true);
  await ui.page.keyboard.press("Enter");
  await ui.page.getByRole("dialog").getByText('"strategy":"incremental"').waitFor();
});

test("a subscription opens in the workbench with its dataset", async (t) => {
  const broker = await serve(t);
  await broker.update(
    "INSERT DATA { <urn:a> <urn:p> 0 GRAPH <urn:g> { <urn:a> <urn:p> 1 } GRAPH <urn:h> { <urn:a> <urn:p> 2 } GRAPH <urn:i> { <urn:a> <urn:p> 3 } }",
  );
  const query = "SELECT ?v { { ?s <urn:p> ?v } UNION { GRAPH ?g { ?s <urn:p> ?v } } } ORDER BY ?v";
  const search = new URLSearchParams({ query, "default-graph-uri": "urn:g", "named-graph-uri": "urn:h" });
  const unnamed = await fetch(`${broker.url}/query?${search}`, { headers: { accept: "text/event-stream" } });
  const ui = await Console.open(t, browser, broker.url);
  await go(ui, "subscriptions");
  await ui.page.getByTitle("Open in the workbench").click();
  await unnamed.body?.cancel();
  await ui.button("Subscribe").click();
  await ui.hasRows(["1"], ["2"]);
});

test("the links to streams work for a client that has logged in", async (t) => {
  const { broker, tokens } = await secured(t, "owner --scope read,write");
  const insert = (value: string) =>
    broker.update(`INSERT DATA { <urn:a> <urn:p> "${value}" }`, { authorization: `Bearer ${tokens[0]}` });
  await insert("first");
  await ask(broker, "PUT /subscriptions/values", VALUES, tokens[0]);
  const ui = await Console.open(t, browser, broker.url);
  await logIn(ui, tokens[0]);
  await go(ui, "subscriptions");
  const content = ui.page.getByRole("dialog").getByLabel("Content");
  const follow = async (name: string, text: string): Promise<void> => {
    await ui.page.keyboard.press("Escape");
    await ui.page.getByRole("link", { name, exact: true }).click();
    await content.getByText(text).waitFor();
  };
  await follow("Results", '"first"');
  await follow("Events", '"first"');
  await insert("<img src=x>");
  await content.getByText('"<img src=x>"').waitFor();
  await follow("LDES", "EventStream");
  await content
    .getByRole("link", { name: /ldes\/./ })
    .last()
    .click();
  await content.getByText('"first"').waitFor();
  assert.deepEqual([await ui.page.locator("img").count(), ui.problems], [0, []]);
});
