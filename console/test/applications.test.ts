import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Console, launch, scratchFolder, serve } from "./harness";

const browser = await launch();
after(() => browser.close());

const room = { type: "uri", value: "n:hall" };
const NOTES = {
  namespaces: { n: "urn:notes:" },
  queries: {
    NOTES: {
      // These bindings have the names of a form's methods.
      sparql: "SELECT ?text ?stars { ?room ?append [ ?reportValidity ?text ; n:stars ?stars ] }",
      forcedBindings: {
        room,
        append: { type: "uri", value: "n:note" },
        reportValidity: { type: "uri", value: "n:text" },
      },
    },
  },
  updates: {
    WRITE: {
      sparql: "INSERT DATA { ?room n:note [ n:text ?text ; n:stars ?stars ] }",
      forcedBindings: { room, text: { type: "literal" }, stars: { type: "literal", datatype: "xsd:integer" } },
    },
  },
};

test("a profile's forms subscribe, update and query", async (t) => {
  const folder = scratchFolder(t);
  const flags = Object.entries({ empty: {}, "my notes": NOTES }).flatMap(([name, profile]) => {
    const file = join(folder, `${name}.jsap`);
    writeFileSync(file, JSON.stringify(profile));
    return ["--jsap", file];
  });
  const broker = await serve(t, ["--memory", ...flags]);
  const ui = await Console.open(t, browser, broker.url);
  await ui.page.getByRole("link", { name: "Applications" }).click();
  await ui.page.getByRole("combobox", { name: "Application" }).selectOption("my notes");
  const open = async (name: string) => {
    await ui.page.locator("summary", { hasText: name }).press("Enter");
    return ui.page.getByRole("form", { name });
  };

  const notes = await open("NOTES");
  assert.equal(await notes.getByLabel("room").inputValue(), "n:hall");
  await ui.button("Subscribe", notes).click();
  await ui.sees("0 rows");

  const write = await open("WRITE");
  const text = '"<b>\\\n} ; DROP ALL ?stars $&';
  await write.getByLabel(/^text/).fill(text);
  await write.getByLabel(/^stars/).fill("many");
  await ui.page.keyboard.press("Enter");
  assert.match(await write.locator(".failed").innerText(), /stars/);
  await write.getByLabel(/^stars/).fill("4");
  await ui.page.keyboard.press("ControlOrMeta+Enter");
  await ui.hasRows([text, "4"]);

  await notes.getByLabel("room").fill("urn:notes:attic");
  await ui.button("Run once", notes).click();
  await ui.sees(/^0 rows in/);
  assert.deepEqual(ui.problems, []);
});

test("bindings are read as the broker reads them, and their values outlast another profile and a reload", async (t) => {
  const folder = scratchFolder(t);
  const forcedBindings = {
    "?s": { type: "URI" },
    $label: { type: "Literal", "xml:lang": "de" },
    size: { type: "xsd:integer", value: "7" },
    page: { type: "iri", value: { type: "uri", value: "urn:page" } },
  };
  const updates = { NAME: { sparql: "INSERT DATA { ?s <urn:p> ?label, ?size, ?page }", forcedBindings } };
  const flags = Object.entries({ notes: NOTES, odd: { updates } }).flatMap(([name, profile]) => {
    writeFileSync(join(folder, `${name}.jsap`), JSON.stringify(profile));
    return ["--jsap", join(folder, `${name}.jsap`)];
  });
  const broker = await serve(t, ["--memory", ...flags]);
  const ui = await Console.open(t, browser, broker.url);
  await ui.subscribe("SELECT ?s ?o { ?s <urn:p> ?o } ORDER BY STR(?o)");
  await ui.page.getByRole("link", { name: "Applications" }).click();
  const choice = ui.page.getByRole("combobox", { name: "Application" });
  await choice.selectOption("odd");
  await ui.page.locator("summary", { hasText: "NAME" }).click();
  const form = ui.page.getByRole("form", { name: "NAME" });
  const labels = await form.locator("label > span").allTextContents();
  assert.deepEqual(labels, ["s IRI", "label text @de", "size xsd:integer", "page IRI"]);
  assert.equal(await form.getByLabel("page IRI").inputValue(), "urn:page");
  await form.getByLabel("s IRI").fill("urn:oven");
  await form.getByLabel(/^label/).fill("Ofen");

  await choice.selectOption("notes");
  await ui.sees("WRITE");
  await choice.selectOption("odd");
  assert.equal(await form.getByLabel("s IRI").inputValue(), "urn:oven");
  await ui.page.reload();
  await ui.button("Send update", form).click();
  await ui.hasRows(["urn:oven", "7"], ["urn:oven", "Ofen@de"], ["urn:oven", "urn:page"]);
  assert.deepEqual(ui.problems, []);
});
