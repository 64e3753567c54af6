import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { after, test } from "node:test";
import { Console, eventually, launch, serve } from "./harness";
import { Relay } from "./relay";

const browser = await launch();
after(() => browser.close());

const VALUES = "SELECT ?v { ?s <urn:p> ?v } ORDER BY ?v";

/** The number of separate stretches in which the chart has a line. Its axes and grid are grey, and lines are not. */
function stretches({ page }: Console): Promise<number> {
  return page.locator(".chart canvas").evaluate((canvas: HTMLCanvasElement) => {
    const { width, height } = canvas;
    const pixels = canvas.getContext("2d")?.getImageData(0, 0, width, height).data ?? [];
    const columns = new Array(width).fill(" ");
    for (let at = 0; at < pixels.length; at += 4) {
      const [red = 0, , blue = 0, alpha = 0] = pixels.slice(at, at + 4);
      if (alpha > 200 && blue - red > 80) columns[(at / 4) % width] = "-";
    }
    return columns.join("").match(/-+/g)?.length ?? 0;
  });
}

test("a broker that is frozen is said to be, and the chart has a gap there", async (t) => {
  const broker = await serve(t);
  await broker.update("INSERT DATA { <urn:a> <urn:p> 1 }");
  const ui = await Console.open(t, browser, broker.url);
  await ui.subscribe(VALUES);
  await ui.type("Update", "INSERT DATA { [] <urn:q> 1 }");
  await ui.button("Repeat").click();
  await ui.sees(/^Committed/);
  await eventually(() => stretches(ui), 1);
  // The line is kept up to the broker's last answer.
  await ui.page.waitForResponse(/health$/);

  broker.signal("SIGSTOP");
  for (const text of ["No answer", "Reconnecting", "Waiting for the broker…"]) await ui.sees(text);
  assert.equal(await ui.page.getByText(/^(Live|Connected|Committed.*)$/).count(), 0);

  broker.signal("SIGCONT");
  for (const text of ["Connected", "Live", /^Committed/]) await ui.sees(text);
  await eventually(() => stretches(ui), 2);
  await broker.update("INSERT DATA { <urn:a> <urn:p> 2 }");
  await ui.hasRows(["1"], ["2"]);
  assert.deepEqual(ui.problems, []);
});

test("a dead socket is replaced, and one that waits as long for a first result is not", async (t) => {
  let asked = 0;
  const endpoint = createServer(async (_, reply) => {
    if (++asked === 1) await once(endpoint, "answer");
    const results = { head: { vars: ["v"] }, results: { bindings: [{ v: { type: "literal", value: "late" } }] } };
    reply.writeHead(200, { "content-type": "application/sparql-results+json" }).end(JSON.stringify(results));
  });
  await once(endpoint.listen(0, "127.0.0.1"), "listening");
  t.after(() => endpoint.close().closeAllConnections());
  const host = `127.0.0.1:${(endpoint.address() as AddressInfo).port}`;
  const broker = await serve(t, ["--memory", "--allow-outbound", host]);
  const waiting = await Console.open(t, browser, broker.url);
  await waiting.type("Query", `SELECT ?v { SERVICE <http://${host}/> { ?s ?p ?v } }`);
  await waiting.button("Subscribe").click();
  await eventually(async () => asked, 1);

  const relay = await Relay.before(t, broker);
  await broker.update("INSERT DATA { <urn:a> <urn:p> 1, 3 }");
  const ui = await Console.open(t, browser, relay.url);
  await ui.subscribe(VALUES);
  relay.silenceWebSockets();
  await broker.update("DELETE DATA { <urn:a> <urn:p> 1 } ; INSERT DATA { <urn:a> <urn:p> 2 }");
  assert.deepEqual(await ui.rows(), [["1"], ["3"]]);
  await ui.hasRows(["2"], ["3"]);
  await ui.sees("Live");

  assert.equal(asked, 1);
  endpoint.emit("answer");
  await waiting.hasRows(["late"]);
  assert.deepEqual([...ui.problems, ...waiting.problems], []);
});

test("an update whose reply is lost commits once, even if it is sent again after a reload", async (t) => {
  const broker = await serve(t);
  const relay = await Relay.before(t, broker);
  const ui = await Console.open(t, browser, relay.url);
  const commits = async () => (await broker.column(VALUES)).length;
  await ui.type("Update", "INSERT DATA { [] <urn:p> 1 }");
  relay.repliesToLose = 3;
  await ui.button("Send update").click();
  await ui.sees(/^Committed/);
  assert.deepEqual([relay.repliesToLose, await commits()], [0, 1]);

  relay.repliesToLose = Number.POSITIVE_INFINITY;
  await ui.button("Send update").click();
  await ui.sees(/safe to send the same update again/);
  assert.equal(await commits(), 2);

  relay.repliesToLose = 0;
  await ui.page.reload();
  await ui.button("Send update").click();
  await ui.sees(/^Committed/);
  assert.equal(await commits(), 2);

  await ui.button("Send update").click();
  await eventually(commits, 3);
});
