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
