import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Console, eventually, launch, type Scope, scratchFolder, serve, triplewire } from "./harness";

const browser = await launch();
after(() => browser.close());

const VALUES = "SELECT ?v { ?s <urn:p> ?v }";

async function start(scope: Scope) {
  const data = ["--data", scratchFolder(scope)];
  const client = (...words: string[]): string => triplewire("client", ...words, ...data);
  const secret: string = JSON.parse(client("add", "zoë", "--scope", "read,write")).client_secret;
  const broker = await serve(scope, ["--auth", ...data]);
  return { broker, client, secret, ui: await Console.open(scope, browser, broker.url) };
}

async function logIn({ page }: Console, fields: Record<string, string>): Promise<void> {
  await page.getByRole("dialog").waitFor();
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label).fill(value);
  await page.keyboard.press("Enter");
}

test("a client logs in with its secret, which is kept nowhere", async (t) => {
  const { secret, ui } = await start(t);
  await logIn(ui, { "Client id": "zoë", Secret: "wrong" });
  await ui.page.locator("#login-outcome.failed").waitFor();
  await logIn(ui, { Secret: secret });
  await ui.sees("Log out zoë");
  await ui.subscribe(VALUES);
  await ui.type("Update", "INSERT DATA { <urn:a> <urn:p> 1 }");
  await ui.button("Send update").click();
  await ui.hasRows(["1"]);
  assert.deepEqual(await ui.page.context().storageState({ indexedDB: true }), { cookies: [], origins: [] });
  assert.equal(await ui.page.evaluate(() => sessionStorage.length), 0);
  assert.equal(await ui.page.getByLabel("Secret").inputValue(), "");

  await ui.button("Log out zoë").click();
  await ui.hasRows();
  await ui.button("Subscribe").click();
  await ui.page.locator("#query-outcome.failed").waitFor();
  assert.deepEqual(ui.problems, []);
});

test("a client logs in with a token, and is told when that is revoked", async (t) => {
  const { client, ui } = await start(t);
  await logIn(ui, { Token: client("token", "zoë") });
  await ui.sees("Log out");
  await ui.subscribe(VALUES);
  await ui.page.getByRole("link", { name: "Subscriptions" }).click();
  await ui.sees("1 subscription");
  await ui.page.getByRole("link", { name: "Workbench" }).click();
  client("revoke", "zoë");
  await ui.sees("Ended");
  await ui.page.locator(".result .failed").waitFor();
  assert.deepEqual(ui.problems, []);
});

test("a browser's EventSource logs in to a subscription's events", async (t) => {
  const { broker, client, ui } = await start(t);
  const token = client("token", "zoë");
  const authorization = `Bearer ${token}`;
  const headers = { authorization, "content-type": "application/sparql-query" };
  await fetch(`${broker.url}/subscriptions/values`, { method: "PUT", headers, body: VALUES });
  const listen = async (search: string) => {
    const heard = await ui.page.evaluateHandle((url) => {
      const events: string[][] = [];
      const source = new EventSource(url);
      source.onerror = () => events.push(["refused"]);
      source.onmessage = ({ data }) => {
        const added: { v: { value: string } }[] = JSON.parse(data).notification.addedResults.results.bindings;
        events.push(added.map(({ v }) => v.value));
      };
      return events;
    }, `/subscriptions/values/events${search}`);
    return () => heard.jsonValue();
  };
  await eventually(await listen(""), [["refused"]]);
  const heard = await listen(`?access_token=${token}`);
  await eventually(heard, [[]]);
  await broker.update("INSERT DATA { <urn:a> <urn:p> 7 }", { authorization });
  await eventually(heard, [[], ["7"]]);
  assert.deepEqual(ui.problems, []);
});
