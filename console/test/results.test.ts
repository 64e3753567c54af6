import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Console, eventually, launch, type Scope, scratchFolder, serve } from "./harness";

const downloads = scratchFolder({ after });
const browser = await launch(downloads);
after(() => browser.close());

async function start(scope: Scope, triples: string) {
  const broker = await serve(scope);
  await broker.update(`INSERT DATA { ${triples} }`);
  return { broker, ui: await Console.open(scope, browser, broker.url) };
}

test("all of 825 rows are copied, as a table", async (t) => {
  const numbers = Array.from({ length: 825 }, (_, number) => number);
  const { ui } = await start(t, numbers.map((number) => `<urn:s:${number}> <urn:p> ${number} .`).join(""));
  const table = (chosen: number[]) => `s\tv\n${chosen.map((number) => `urn:s:${number}\t${number}\n`).join("")}`;
  await ui.subscribe("SELECT ?s ?v { ?s <urn:p> ?v } ORDER BY ?v");
  await ui.button("Copy").click();
  await ui.sees("Copied");
  assert.equal(await ui.clipboard(), table(numbers));

  await ui.page.getByRole("cell", { name: "1", exact: true }).click();
  await ui.page.getByRole("cell", { name: "3", exact: true }).click({ modifiers: ["Shift"] });
  await ui.page.keyboard.press("ControlOrMeta+c");
  assert.equal(await ui.clipboard(), table([1, 2, 3]));

  // So it is on plain HTTP beyond loopback.
  await ui.page.evaluate(() => Reflect.deleteProperty(Navigator.prototype, "clipboard"));
  await ui.button("Copy link").first().click();
  assert.match(await ui.clipboard(), /#workbench\?query=SELECT/);

  await ui.page.getByRole("table", { name: "Rows" }).press("ControlOrMeta+a");
  await ui.page.keyboard.press("ControlOrMeta+c");
  assert.equal(await ui.clipboard(), table(numbers));
  assert.deepEqual(ui.problems, []);
});

test("a spreadsheet gets no formula, and the other downloads are exact", async (t) => {
  const objects = String.raw`"=1+1", "@x", " +x", "-2", -3, "a,\"b\"\né"@fr, <<( <urn:a> <urn:b> "c"@ar--rtl )>>`;
  const { broker, ui } = await start(t, `<urn:s> <urn:p> ${objects}`);
  const saved = async (name: string): Promise<string> => {
    await ui.button(name).click();
    // A file that is being written has another name, or an empty one stands beside it.
    const files = () => readdirSync(downloads).map((file) => join(downloads, file));
    const isDone = async () =>
      files().length === 1 && files().every((it) => !/\.(crdownload|part)$/.test(it) && statSync(it).size > 0);
    await eventually(isDone, true);
    const [file = ""] = files();
    const text = readFileSync(file, "utf8");
    rmSync(file);
    return text;
  };
  const query = "SELECT ?o ?none { ?s ?p ?o } ORDER BY STR(?o)";
  await ui.subscribe(query);
  const lines = [
    "o,none",
    '"<<( urn:a urn:b ""c""@ar--rtl )>>",',
    "' +x,",
    "'-2,",
    "-3,",
    "'=1+1,",
    "'@x,",
    '"a,""b""\né",',
  ];
  assert.equal(await saved("CSV"), `\ufeff${lines.join("\r\n")}\r\n`);
  const reply = await fetch(`${broker.url}/query?${new URLSearchParams({ query })}`);
  const { head, results } = await reply.json();
  assert.deepEqual(JSON.parse(await saved("JSON")), { head: { vars: head.vars }, results });

  await ui.button("Close").click();
  await ui.subscribe("CONSTRUCT WHERE { ?s ?p ?o }");
  await broker.update(`DELETE DATA { ${await saved("N-Triples")} }`);
  await ui.sees(/^0 rows/);
  assert.deepEqual(ui.problems, []);
});

test("long IRIs and long or empty texts can be read", async (t) => {
  const [sensor, long] = ["https://example.org/buildings/2030/soda_hall#sensor_R310", `${"word ".repeat(999)}final`];
  const brick = "https://brickschema.org/schema/Brick#";
  const { ui } = await start(t, `<${sensor}> a <${brick}Sensor> ; <urn:long> "${long}" ; <urn:empty> ""`);
  await ui.subscribe("SELECT ?s ?class ?empty ?unbound ?long { ?s a ?class ; <urn:empty> ?empty ; <urn:long> ?long }");
  await ui.hasRows(["…/soda_hall#sensor_R310", "brick:Sensor", '""', "", `${long.slice(0, 300)}…`]);
  const link = await ui.page.getByRole("link", { name: "…/soda_hall#sensor_R310" }).getAttribute("href");
  assert.equal(link, `#describe?${new URLSearchParams({ iri: sensor })}`);

  for (const opener of [ui.button("Show the whole row"), ui.page.getByRole("cell").last()]) {
    await opener.click();
    const values = await ui.page.getByRole("dialog", { name: "Row" }).locator("dd").allTextContents();
    assert.deepEqual(values, [sensor, `${brick}Sensor`, '""', "unbound", long]);
    await ui.page.keyboard.press("Escape");
  }
  assert.deepEqual(ui.problems, []);
});

test("at a width of 400 px a new card comes into sight, and nothing is cut off", async (t) => {
  const { ui } = await start(t, "<urn:a> <urn:p> 1");
  await ui.page.setViewportSize({ width: 400, height: 700 });
  await ui.type("Update", "LOAD <urn:nothing:that:can:be:fetched:has:a:name:as:long:as:this:one:has>");
  await ui.button("Send update").click();
  await ui.page.locator("#update-outcome.failed").waitFor();
  await ui.subscribe("SELECT ?aVariableWithALongName { ?s <urn:p> ?aVariableWithALongName }");
  const isInSight = (card: Element): boolean => {
    const { top, bottom } = card.getBoundingClientRect();
    return top >= 0 && bottom <= innerHeight;
  };
  await eventually(() => ui.page.locator(".result").evaluate(isInSight), true);
  const cut = await ui.page.locator("html, nav, .card, h2, output, footer").evaluateAll((all) => {
    const isCut = (it: Element) =>
      it.scrollWidth > it.clientWidth + 1 || (it.matches("h2") && it.scrollHeight > it.clientHeight + 1);
    return all.filter(isCut).map((it) => it.textContent);
  });
  assert.deepEqual(cut, []);
  assert.deepEqual(ui.problems, []);
});
