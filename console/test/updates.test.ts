import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { type Broker, Console, eventually, launch, scratchFolder, serve } from "./harness";

const browser = await launch();
after(() => browser.close());

const TICK = "INSERT DATA { [] <urn:p> 1 }";

/** Each value of `<urn:p>`, as its text and the name of its datatype. */
function values(broker: Broker): Promise<string[]> {
  const value = `CONCAT(STR(?o), " ", STRAFTER(STR(DATATYPE(?o)), "#"))`;
  return broker.column(`SELECT (${value} AS ?v) { ?s <urn:p> ?o } ORDER BY ?v`);
}

test("an update says what it changed", async (t) => {
  const ui = await Console.open(t, browser, (await serve(t)).url);
  for (const [sparql, outcome] of [
    ["INSERT DATA { <urn:a> <urn:p> 1, 2, 3 }", /^Committed: 3 quads added, 0 removed/],
    ["INSERT DATA { <urn:a> <urn:p> 1 }", /^Nothing changed/],
    ["DELETE DATA { <urn:a> <urn:p> 1, 2 } ; INSERT DATA { <urn:a> <urn:p> 4 }", /^Committed: 1 quad added, 2 removed/],
  ] as const) {
    await ui.type("Update", sparql);
    await ui.button("Send update").click();
    await ui.sees(outcome);
  }
});

test("a typo stops Repeat, and its error stays", async (t) => {
  const broker = await serve(t);
  const ui = await Console.open(t, browser, broker.url);
  await ui.type("Update", TICK);
  await ui.button("Repeat").click();
  await eventually(async () => (await values(broker)).length >= 2, true);
  await ui.type("Update", "INSERT DATA { oops }");
  await ui.sees("Repeat has stopped, since the text has changed");
  await ui.button("Send update").click();
  await ui.page.getByRole("alert").waitFor();
  const committed = await values(broker);
  // The next repeat would have been due by then.
  await ui.page.waitForTimeout(2500);
  assert.match(await ui.page.getByRole("alert").innerText(), /^line 1, column 15/);
  assert.equal(await ui.page.locator("#update-outcome").textContent(), "");
  assert.deepEqual(await values(broker), committed);
});

test("a double click and a held key commit once", async (t) => {
  const broker = await serve(t);
  const ui = await Console.open(t, browser, broker.url);
  let sent = 0;
  ui.page.on("request", (request) => {
    sent += Number(request.url().endsWith("/update"));
  });
  await ui.type("Update", TICK);
  await ui.doubleClick(ui.button("Send update"));
  await ui.sees(/^Committed/);

  await ui.page.getByRole("textbox", { name: "Update" }).focus();
  await ui.page.keyboard.down("ControlOrMeta");
  await Promise.all([ui.page.waitForResponse(/update$/), ui.page.keyboard.down("Enter")]);
  for (let repeats = 0; repeats < 5; repeats++) await ui.page.keyboard.down("Enter");
  assert.deepEqual([sent, (await values(broker)).length], [2, 2]);
});

test("a form sends only what was typed, as the kind of its default", async (t) => {
  const file = join(scratchFolder(t), "oven.jsap");
  const forcedBindings = {
    note: { type: "literal" },
    heat: { type: "literal", value: 21.5 },
    lit: { type: "literal", value: true },
  };
  const sparql = "INSERT DATA { [] <urn:p> ?note, ?heat, ?lit }";
  writeFileSync(file, JSON.stringify({ updates: { SET: { sparql, forcedBindings } } }));
  const broker = await serve(t, ["--memory", "--jsap", file]);
  const ui = await Console.open(t, browser, broker.url);
  await ui.page.getByRole("link", { name: "Applications" }).click();
  await ui.page.locator("summary", { hasText: "SET" }).click();
  const form = ui.page.getByRole("form", { name: "SET" });
  await ui.button("Send update", form).click();
  await ui.sees(/"note" needs a value/);
  assert.deepEqual(await values(broker), []);

  await form.getByLabel(/^note/).fill("a");
  await ui.doubleClick(ui.button("Send update", form));
  await ui.sees(/^Committed/);
  assert.deepEqual(await values(broker), ["21.5 decimal", "a string", "true boolean"]);

  await broker.update("CLEAR ALL");
  await form.getByLabel(/^note/).fill("");
  await form.getByLabel(/^heat/).fill("22");
  await form.getByLabel(/^lit/).fill("false");
  await Promise.all([ui.page.waitForResponse(/SET$/), ui.button("Send update", form).click()]);
  assert.deepEqual(await values(broker), [" string", "22 integer", "false boolean"]);
  assert.deepEqual(ui.problems, []);
});
