import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Console, eventually, launch, serve } from "./harness";
import { ask, cells, fitsNarrow, go, hasFact, LOOPBACK, logIn, mock, region, secured } from "./screens";

const browser = await launch();
after(() => browser.close());

const figure = (ui: Console, title: string): Promise<string> => region(ui, title).locator("b").innerText();

test("the overview has rates, memory and trouble, and claims nothing of a broker that is gone", async (t) => {
  const broker = await serve(t, [...LOOPBACK, "--max-memory", "2GiB"]);
  await ask(broker, "PUT /subscriptions/all", "SELECT * { ?s ?p ?o }");
  const ui = await Console.open(t, browser, broker.url);
  await go(ui, "overview");
  await ui.sees("Nothing that you may see is paused or failing.");
  await ui.sees(/^\d+ MiB of 1\.6 GiB, at which/);
  await eventually(() => figure(ui, "Commits"), "0/s");

  // Each commit has ten quads.
  let quads = 0;
  const tiles = ui.page.locator(".tile b");
  await eventually(async () => {
    await broker.update(`INSERT DATA { ${"[] <urn:p> 1 . ".repeat(10)} }`);
    quads += 10;
    const [commits = "", changed = "", , delay = ""] = await tiles.allTextContents();
    const ratio = Number.parseFloat(changed.replace(",", "")) / Number.parseFloat(commits);
    return ratio > 8 && ratio < 12 && /^≤ [\d.]+ m?s$/.test(delay);
  }, true);
  await hasFact(ui, "Quads", quads.toLocaleString("en"));

  const stream = await mock(t, (_, reply) => reply.writeHead(500).end());
  await ask(broker, "PUT /mirrors/copy", { stream, graph: "urn:copy" });
  const troubled = async () => (await cells(ui, "Trouble")).map((row) => row.join("|").replace(stream, ""));
  await eventually(troubled, ["copy|Mirrors|retrying|</> answered 500 Internal Server Error"]);
  await fitsNarrow(ui);

  await broker.stop();
  await eventually(troubled, ["Health|The broker|unknown|the broker cannot be reached"]);
  await ui.sees(/^Unknown, since the broker cannot be reached: subscriptions; sources/);
  await eventually(() => figure(ui, "Commits"), "–");
  assert.deepEqual(ui.problems, []);
});

test("no screen shows a frozen broker's last answer as current", async (t) => {
  const broker = await serve(t);
  await ask(broker, "PUT /rules/r", { ruleset: "rdfs" });
  const ui = await Console.open(t, browser, broker.url);
  const states = async () => (await ui.page.locator(".pane:visible .state").allTextContents()).join();
  await go(ui, "overview");
  await eventually(states, "None");
  await eventually(() => figure(ui, "Commits"), "0/s");

  broker.signal("SIGSTOP");
  await eventually(states, "Unknown");
  await eventually(() => figure(ui, "Commits"), "–");
  await go(ui, "definitions", { kind: "rules", name: "r" });
  await eventually(states, "unknown");

  broker.signal("SIGCONT");
  await eventually(states, "active,active");
  assert.deepEqual(ui.problems, []);
});

test("a client that is no admin is told what it may not see, and does not keep asking", async (t) => {
  const { broker, tokens } = await secured(t, "reader");
  const ui = await Console.open(t, browser, broker.url);
  await logIn(ui, tokens[0]);
  const asked: string[] = [];
  ui.page.on("request", (request) => asked.push(new URL(request.url()).pathname));
  const timesAsked = (path: string): number => asked.filter((it) => it === path).length;
  await go(ui, "overview");
  await ui.sees(/^Rates and memory are not shown: .*admin/);
  await ui.sees("You may not see: sources and crawls; mirrors; shapes; rules.");
  await eventually(async () => timesAsked("/subscriptions") > 1, true);
  assert.deepEqual([timesAsked("/metrics"), timesAsked("/rules"), ui.problems], [1, 1, []]);
});
