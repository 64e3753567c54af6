// What the tests of the screens of data, definitions, subscriptions and the overview share.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import type { Locator } from "playwright-core";
import { type Broker, type Console, eventually, type Scope, scratchFolder, serve, triplewire } from "./harness";

export const LOOPBACK = ["--memory", "--allow-outbound", "127.0.0.1"];

/** Another server on loopback, by its URL. */
export async function mock(scope: Scope, answer: RequestListener): Promise<string> {
  const server = createServer(answer).listen(0, "127.0.0.1");
  scope.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A request that must succeed. An object is sent as JSON. */
export async function ask(broker: Broker, line: string, body?: object | string, token?: string): Promise<Response> {
  const [method, path] = line.split(" ");
  const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
  const reply = await fetch(broker.url + path, {
    method,
    headers,
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
  if (!reply.ok) assert.fail(`${line}: ${await reply.text()}`);
  return reply;
}

/** A broker that asks for credentials. `client` takes the words of `client add`, and gives a token. */
export async function secured(scope: Scope, ...clients: string[]): Promise<{ broker: Broker; tokens: string[] }> {
  const data = ["--data", scratchFolder(scope)];
  const names = clients.map((words) => JSON.parse(triplewire("client", "add", ...words.split(" "), ...data)).client_id);
  const broker = await serve(scope, ["--auth", ...data]);
  return { broker, tokens: names.map((name) => triplewire("client", "token", name, ...data)) };
}

export async function logIn(ui: Console, token = ""): Promise<void> {
  await ui.page.getByRole("dialog").getByLabel("Token").fill(token);
  await ui.page.keyboard.press("Enter");
  await ui.sees(/^Log out/);
}

export function go({ page }: Console, screen: string, parameters: Record<string, string> = {}): Promise<void> {
  return page.evaluate((hash) => location.assign(hash), `#${screen}?${new URLSearchParams(parameters)}`);
}

export function region({ page }: Console, name: string): Locator {
  return page.getByRole("region", { name, exact: true });
}

/** The text of each cell, with its white space folded. */
export function cells({ page }: Console, table: string): Promise<string[][]> {
  const rows = page.getByRole("table", { name: table, exact: true }).locator("tbody tr");
  return rows.evaluateAll((all) => {
    // biome-ignore lint/performance/useDomNodeTextContent: Only the rendered text has spaces between blocks.
    const textOf = (cell: HTMLElement): string => cell.innerText.replace(/\s+/g, " ").trim();
    return all.map((row) => Array.from(row.querySelectorAll("td"), textOf));
  });
}

export function hasCells(ui: Console, table: string, ...expected: string[][]): Promise<void> {
  return eventually(() => cells(ui, table), expected);
}

/** Waits for the value that has this name in a list of facts. */
export function hasFact({ page }: Console, name: string, value: string): Promise<void> {
  return eventually(() => page.locator(`dt:text-is("${name}") + dd:visible`).allTextContents(), [value]);
}

/** Nothing reaches past the side of a window of 400 px, or is cut off at that of its card. */
export async function fitsNarrow({ page }: Console): Promise<void> {
  await page.setViewportSize({ width: 400, height: 800 });
  const tooWide = (): Promise<string[]> =>
    page
      .locator("html, .pane:visible .card:visible")
      .evaluateAll((all) =>
        all.filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.ariaLabel ?? it.tagName),
      );
  await eventually(tooWide, []);
}
