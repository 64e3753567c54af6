import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { after, test } from "node:test";
import { Console, eventually, launch, type Scope, serve } from "./harness";

const browser = await launch();
after(() => browser.close());

const VALUES = "SELECT ?v { ?s <urn:p> ?v } ORDER BY ?v";

async function start(scope: Scope) {
  const broker = await serve(scope);
  return { broker, ui: await Console.open(scope, browser, broker.url) };
}

test("two clicks show a subscription reacting", async (t) => {
  const { ui } = await start(t);
  await ui.button("Subscribe").click();
  await ui.sees("0 rows");
  await ui.button("Send update").click();
  const rooms = [":attic", ":cellar", ":kitchen", ":office"];
  await eventually(async () => (await ui.rows()).map(([room]) => room), rooms);
  await eventually(() => ui.page.locator(".chart .u-label").allTextContents(), rooms);
  assert.deepEqual(ui.problems, []);
});

test("rows come and go as a bag", async (t) => {
  const { broker, ui } = await start(t);
  await broker.update("INSERT DATA { <urn:a> <urn:p> 9 . <urn:b> <urn:p> 9 }");
  await ui.subscribe(VALUES);
  await ui.hasRows(["9"], ["9"]);
  await ui.type("Update", "DELETE DATA { <urn:a> <urn:p> 9 } ; INSERT DATA { <urn:a> <urn:p> 10 }");
  const marked = await ui.page.evaluateHandle(() => {
    const seen = new Set<string>();
    new MutationObserver(() => {
      for (const line of document.querySelectorAll(".left")) seen.add(`-${line.textContent}`);
      for (const line of document.querySelectorAll(".entered:last-child")) seen.add(`+${line.textContent}`);
    }).observe(document.body, { subtree: true, childList: true });
    return seen;
  });
  await ui.page.keyboard.press("ControlOrMeta+Enter");
  await ui.hasRows(["9"], ["10"]);
  assert(await marked.evaluate((seen) => seen.has("-9") && seen.has("+10")));
  assert.deepEqual(ui.problems, []);
});

test("markup in data stays text", async (t) => {
  const { broker, ui } = await start(t);
  const markup = "<img src=x onerror=alert(1)></script><b>&amp;";
  await broker.update(`INSERT DATA { <javascript:alert(1)> <urn:p> "${markup}" }`);
  const sparql = `SELECT ?s ?v (1 AS ?n) { ?s ?p ?v FILTER (?v != "<img src=y>") }`;
  await ui.subscribe(sparql);
  await ui.hasRows(["javascript:alert(1)", markup, "1"]);
  await ui.sees(`javascript:alert(1) ${markup}`);
  await ui.page.getByRole("link", { name: "Subscriptions" }).click();
  await ui.page.getByRole("link", { name: sparql }).waitFor();
  assert.equal(await ui.page.locator("img, a[href^=javascript], .result b").count(), 0);
  assert.deepEqual(ui.problems, []);
});

test("the policy refuses markup and styles that are not the page's own", async (t) => {
  const { ui } = await start(t);
  await assert.rejects(
    ui.page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>")),
    /TrustedHTML|Sink type mismatch/,
  );
  await ui.page.evaluate(() => document.body.setAttribute("style", "color: red"));
  await eventually(async () => ui.problems.some((problem) => problem.includes("style-src")), true);
});

test("an error is shown where it is, until the text changes", async (t) => {
  const { ui } = await start(t);
  const places = [
    ["Query", "SELECT * {\n  ?s ?p '😀😀' . ?s ex:p ?o }", "ex:p", /^line 2, column 19.*undeclared prefix/],
    ["Update", "CLEAR ALL ;\n\nINSERT DATA { <urn:a> <urn:p> ?v }", "?v", /^line 3, column 31/],
  ] as const;
  for (const [editor, text, token, message] of places) {
    await ui.type(editor, text);
    await ui.page.keyboard.press("ControlOrMeta+Enter");
    assert.match(await ui.page.getByRole("alert").innerText(), message);
    assert.equal(await ui.page.locator(".fault").innerText(), token);
    await ui.page.keyboard.type("x");
    await ui.page.getByRole("alert").waitFor({ state: "detached" });
  }
  assert.equal(await ui.page.locator(".result").count(), 0);
  assert.deepEqual(ui.problems, []);
});

test("each form of query runs once", async (t) => {
  const { broker, ui } = await start(t);
  await broker.update("INSERT DATA { <urn:a> <urn:p> 'ciao'@it }");
  const cases = [
    ["SELECT ?v ?constructor { VALUES ?v { 1 3 2 } } ORDER BY DESC(?v)", ["3", ""], ["2", ""], ["1", ""]],
    ["ASK { ?s ?p ?o }", ["truexsd:boolean"]],
    ["CONSTRUCT WHERE { ?s ?p ?o }", ["urn:a", "urn:p", "ciao@it"]],
  ] as const;
  for (const [sparql, ...rows] of cases) {
    await ui.type("Query", sparql);
    await ui.button("Run once").click();
    await ui.hasRows(...rows.map((row) => [...row]));
  }
  assert.deepEqual(ui.problems, []);
});

test("the keyboard alone reaches the last of 10,000 rows, of which few are in the page", async (t) => {
  const { broker, ui } = await start(t);
  await broker.update(`INSERT DATA { <urn:a> <urn:p> ${Array.from({ length: 10_000 }, (_, value) => value)} }`);
  const tabTo = async (selector: string): Promise<void> => {
    const hasFocus = () => ui.page.evaluate((wanted) => document.activeElement?.matches(wanted), selector);
    for (let presses = 0; !(await hasFocus()); presses++) {
      assert(presses < 30, `Tab does not reach ${selector}`);
      await ui.page.keyboard.press("Tab");
    }
  };
  await tabTo("#query-editor");
  await ui.page.keyboard.press("ControlOrMeta+a");
  await ui.page.keyboard.type(VALUES);
  assert.equal(await ui.text("Query"), VALUES);
  await tabTo("#subscribe");
  await ui.page.keyboard.press("Enter");
  await ui.sees("10,000 rows");
  await tabTo(".table");
  await ui.page.keyboard.press("End");
  await eventually(async () => (await ui.rows()).at(-1), ["9999"]);
  assert((await ui.rows()).length < 30);
  await ui.page.keyboard.press("Shift+Tab");
  await ui.page.keyboard.press("Shift+Tab");
  await tabTo("[aria-label=Close]");
  await ui.page.keyboard.press("Enter");
  await eventually(async () => (await fetch(`${broker.url}/subscriptions`)).json(), []);
  assert.deepEqual(ui.problems, []);
});

test("a subscription catches up after a restart, and after a stop", async (t) => {
  const { broker, ui } = await start(t);
  await broker.update("INSERT DATA { <urn:a> <urn:p> 1, 2 }");
  await ui.subscribe(VALUES);
  await ui.hasRows(["1"], ["2"]);
  await broker.stop();
  await ui.sees("Reconnecting");
  const next = await serve(t, ["--memory"], new URL(broker.url).port);
  await next.update("INSERT DATA { <urn:a> <urn:p> 2, 3 }");
  await ui.hasRows(["2"], ["3"]);
  await ui.button("Stop").click();
  await eventually(async () => (await fetch(`${next.url}/subscriptions`)).json(), []);
  await next.update("DELETE DATA { <urn:a> <urn:p> 2 }");
  await ui.button("Resume").click();
  await ui.hasRows(["3"]);
  assert.deepEqual(ui.problems, []);
});

test("the console works behind a proxy that strips a path", async (t) => {
  const broker = await serve(t);
  const port = Number(new URL(broker.url).port);
  const strip = (path = "") => (path.startsWith("/plant") ? path.replace(/^\/plant\/?/, "/") : "/elsewhere");
  const proxy = createServer((asked, reply) => {
    const options = { host: "127.0.0.1", port, method: asked.method, path: strip(asked.url), headers: asked.headers };
    const forwarded = request(options, (got) => got.pipe(reply.writeHead(got.statusCode ?? 502, got.headers)));
    asked.pipe(forwarded).on("error", () => reply.destroy());
  });
  proxy.on("upgrade", (asked, client) => {
    const server = connect(port, "127.0.0.1");
    const headers = Object.entries(asked.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    server.write(`GET ${strip(asked.url)} HTTP/1.1\r\n${headers.join("")}\r\n`);
    client.pipe(server).on("error", () => client.destroy());
    server.pipe(client).on("error", () => server.destroy());
  });
  t.after(() => proxy.close());
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const root = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  for (const path of ["/plant", "/plant/"]) {
    const ui = await Console.open(t, browser, `http://${root}${path}`);
    await ui.subscribe(`SELECT ?v { <urn:${path}> <urn:p> ?v }`);
    await ui.type("Update", `INSERT DATA { <urn:${path}> <urn:p> 1 }`);
    await ui.button("Send update").click();
    await ui.hasRows(["1"]);
    assert.deepEqual(ui.problems, []);
  }
});
