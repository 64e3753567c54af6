import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Console, eventually, launch, type Scope, scratchFolder, serve, triplewire } from "./harness";

const browser = await launch();
after(() => browser.close());

const VALUES = "SELECT ?v { ?s <urn:p> ?v }";

async function start(scope: Scope, ...flags: string[]) {
  const data = ["--data", scratchFolder(scope)];
  const client = (...words: string[]): string => triplewire("client", ...words, ...data);
  const secret: string = JSON.parse(client("add", "zoë", "--scope", "read,write")).client_secret;
  const broker = await serve(scope, ["--auth", ...data, ...flags]);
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
  const stored = () => ui.page.evaluate(() => JSON.stringify([localStorage, sessionStorage, document.cookie]));
  assert.doesNotMatch(await stored(), new RegExp(`${secret}|eyJ`));
  assert.equal(await ui.page.getByLabel("Secret").inputValue(), "");

  await ui.button("Log out zoë").click();
  await ui.hasRows();
  assert.doesNotMatch(await ui.page.evaluate(() => JSON.stringify(localStorage)), /urn:p/);
  await ui.button("Subscribe").click();
  await ui.page.locator("#query-outcome.failed").waitFor();
  assert.deepEqual(ui.problems, []);
});

test("a client logs in with a token, and is told when that is revoked", async (t) => {
  const { client, ui } = await start(t);
  await logIn(ui, { Token: client("token", "zoë") });
  await ui.sees("Log out");
  await ui.subscribe(VALUES);
  client("revoke", "zoë");
  await ui.sees("Ended");
  await ui.page.locator(".result .failed").waitFor();
  assert.deepEqual(ui.problems, []);
});

/** The paths of the requests that get a 401 from now on. */
function refusals({ page }: Console): string[] {
  const paths: string[] = [];
  page.on("response", (response) => response.status() === 401 && paths.push(new URL(response.url()).pathname));
  return paths;
}

test("a replaced secret is tried once, and the work goes on after the dialog", async (t) => {
  const { client, secret, ui } = await start(t, "--max-login-failures", "2");
  await logIn(ui, { "Client id": "zoë", Secret: secret });
  await ui.sees("Log out zoë");
  for (const sparql of ["ASK {}", "ASK { ?s ?p ?o }", VALUES]) await ui.subscribe(sparql);
  await ui.type("Update", "INSERT DATA { <urn:a> <urn:p> 1 }");
  const refused = refusals(ui);
  client("set", "zoë", "--secret", "a secret that is new & long");
  await ui.sees(/^Logged out: .* Your work is kept/);
  await ui.button("Cancel").click();
  await ui.sees("Logged out");
  await ui.button("Send update").click();
  await ui.page.locator("#update-outcome.failed").waitFor();
  await ui.button("Resume").first().click();
  await eventually(() => ui.page.locator(".result .state").allTextContents(), ["Ended", "Ended", "Ended"]);
  assert.deepEqual(refused, ["/oauth/token"]);

  await ui.button("Log in").click();
  await logIn(ui, { "Client id": "zoë", Secret: "a secret that is new & long" });
  await eventually(() => ui.page.locator(".result .state").allTextContents(), ["Live", "Live", "Live"]);
  await ui.sees("Connected");
  await ui.button("Send update").click();
  await ui.hasRows(["1"]);
  assert.deepEqual(ui.problems, []);
});

test("an expired token gets one 401 and the dialog, and another client gets none of the results", async (t) => {
  const { client, ui } = await start(t);
  const lasting = client("token", "zoë");
  await logIn(ui, { Token: lasting });
  await ui.sees("Log out");
  await ui.subscribe("ASK {}");
  await ui.type("Update", "INSERT DATA { [] <urn:p> 1 }");
  await ui.page.reload();
  await ui.sees("Ended");
  // Only logging in has to fit into the token's life.
  await logIn(ui, { Token: client("token", "zoë", "--lifetime", "8s") });
  await ui.sees("Live");
  const refused = refusals(ui);
  await ui.button("Repeat").click();
  await ui.sees("Logged out");
  await logIn(ui, { Token: lasting });
  await ui.sees("Connected");
  await ui.sees("Live");
  assert.equal(await ui.text("Update"), "INSERT DATA { [] <urn:p> 1 }");
  assert.equal(refused.length, 1);

  client("add", "yves");
  client("revoke", "zoë");
  await logIn(ui, { Token: client("token", "yves") });
  await ui.page.locator(".result").waitFor({ state: "detached" });
  assert.deepEqual(ui.problems, []);
});

test("a client that logs in after a reload gets nothing of the one before", async (t) => {
  const { client, ui } = await start(t);
  await logIn(ui, { Token: client("token", "zoë") });
  await ui.sees("Log out");
  await ui.subscribe(VALUES);
  await ui.page.reload();
  client("add", "yves");
  await logIn(ui, { Token: client("token", "yves") });
  await ui.sees("Log out");
  assert.equal(await ui.page.locator(".result").count(), 0);
  await ui.button("History").first().click();
  assert.equal(await ui.page.locator(".history li").count(), 0);
  await ui.page.evaluate(() => location.assign("#applications"));
  await ui.page.locator("dialog.sheet").waitFor({ state: "detached" });
  assert.deepEqual(ui.problems, []);
});

test("public graphs need no login, until an update does", async (t) => {
  const { client, ui } = await start(t, "--public-read", "default");
  const secret = JSON.parse(client("add", "feeder", "--scope", "write")).client_secret;
  await ui.subscribe(VALUES);
  await ui.type("Update", "INSERT DATA { <urn:a> <urn:p> 1 }");
  await ui.button("Send update").click();
  await logIn(ui, { "Client id": "feeder", Secret: secret });
  await ui.button("Send update").click();
  // It may write more than it may read, so it gets no counts.
  await ui.sees(/^Committed · /);
  assert.deepEqual(ui.problems, []);
});

test("a client's tokens are renewed unnoticed", async (t) => {
  const { secret, ui } = await start(t, "--token-lifetime", "2s");
  await logIn(ui, { "Client id": "zoë", Secret: secret });
  await ui.sees("Log out zoë");
  await ui.subscribe("SELECT (COUNT(*) >= 3 AS ?enough) { ?s ?p ?o }");
  await ui.type("Update", "INSERT DATA { [] <urn:p> 1 }");
  await ui.button("Repeat").click();
  await ui.hasRows(["truexsd:boolean"]);
  assert.equal(await ui.page.getByRole("dialog").count(), 0);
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
