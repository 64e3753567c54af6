// A real broker on loopback, and the servers that stand between it and a client.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer as httpServer } from "node:http";
import { type AddressInfo, createConnection, createServer, type Server, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, iri, type Settings } from "triplewire";

const BINARY = process.env.TRIPLEWIRE_BIN || "../../target/debug/triplewire";

export const VALUES = "SELECT ?v { ?s <urn:v> ?v }";
export const COUNT = "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }";
export const INSERT = "INSERT DATA { [] <urn:v> 1 }";

/** Such as a test's context. */
export interface Scope {
  after(cleanUp: () => unknown): void;
}

async function listen(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

/** One below those that the system hands out, so that it stays free during a restart. */
export async function freePort(): Promise<number> {
  const server = createServer();
  return listen(server, 10_000 + Math.floor(Math.random() * 10_000)).then(async (port) => {
    await once(server.close(), "close");
    return port;
  }, freePort);
}

export function connect(scope: Scope, url: string, settings?: Settings): Client {
  const client = new Client(url, settings);
  scope.after(() => client.close());
  return client;
}

export function put(client: Client, values: Record<string, number | string>): Promise<void> {
  const rows = Object.entries(values).map(([name, v]) => ({ s: iri(`urn:${name}`), v }));
  return client.update("DELETE WHERE { ?s <urn:v> ?old } ; INSERT DATA { ?s <urn:v> ?v }", rows);
}

export async function next<T>(items: AsyncIterator<T, unknown>): Promise<T> {
  const item = await items.next();
  assert(!item.done, "the subscription has ended");
  return item.value;
}

export async function until(holds: () => unknown): Promise<void> {
  const deadline = Date.now() + 60_000;
  for (; !(await holds()); await sleep(10)) assert(Date.now() < deadline, `never true: ${holds}`);
}

export class Broker {
  readonly folder = mkdtempSync(join(tmpdir(), "triplewire-client-"));
  url = "";
  #process: ChildProcess | undefined;
  #exited: Promise<unknown> | undefined;

  private constructor(
    readonly port: number,
    private readonly flags: string[],
  ) {}

  static async serve(scope: Scope, ...flags: string[]): Promise<Broker> {
    const broker = new Broker(await freePort(), flags);
    scope.after(async () => {
      await broker.kill();
      rmSync(broker.folder, { recursive: true });
    });
    await broker.start();
    return broker;
  }

  async start(): Promise<void> {
    const words = ["serve", "--data", this.folder, "--listen", `127.0.0.1:${this.port}`, ...this.flags];
    const child = spawn(BINARY, words, { stdio: ["ignore", "pipe", "inherit"], env: { RUST_LOG: "error" } });
    this.#process = child;
    this.#exited = once(child, "close");
    const line = await Promise.race([once(createInterface(child.stdout), "line"), this.#exited]);
    this.url = /^Listening on (\S+)/.exec(String(line))?.[1] ?? assert.fail("the broker did not start");
  }

  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    this.#process?.kill(signal);
    await this.#exited;
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  /** Runs `triplewire client`. */
  command(...words: string[]): string {
    return execFileSync(BINARY, ["client", ...words, "--data", this.folder], { encoding: "utf8", stdio: "pipe" });
  }

  /** A broker reads its list of clients at its start, and otherwise only once a second. */
  async addClient(): Promise<{ clientId: string; clientSecret: string }> {
    const added = JSON.parse(this.command("add", "app é", "--scope", "read,write"));
    await this.restart();
    return { clientId: added.client_id, clientSecret: added.client_secret };
  }

  async define(name: string, body: string, headers = {}): Promise<void> {
    const response = await fetch(`${this.url}/subscriptions/${name}`, { method: "PUT", body, headers });
    assert(response.ok, await response.text());
  }

  async subscriptions(): Promise<number> {
    return (await (await fetch(`${this.url}/subscriptions`)).json()).length;
  }
}

/** Passes TCP connections on to a broker, with the faults of a network. */
export class Relay {
  url = "";
  /** So many replies are lost, each with its connection. */
  losses = 0;
  readonly clients = new Set<Socket>();
  #era = 0;

  static async to(scope: Scope, broker: Broker): Promise<Relay> {
    const relay = new Relay();
    const server = createServer((client) => relay.#pass(client, createConnection(broker.port, "127.0.0.1")));
    relay.url = `http://127.0.0.1:${await listen(server)}`;
    scope.after(() => {
      server.close();
      for (const client of relay.clients) client.destroy();
    });
    return relay;
  }

  /** The connections so far stay open, and pass nothing on. */
  silence(): void {
    this.#era++;
  }

  #pass(client: Socket, broker: Socket): void {
    const era = this.#era;
    this.clients.add(client);
    client.on("data", (chunk) => era === this.#era && broker.write(chunk));
    broker.on("data", (chunk) => {
      if (this.losses > 0) {
        this.losses--;
        client.destroy();
      } else if (era === this.#era) client.write(chunk);
    });
    client.on("error", () => {}).on("close", () => broker.destroy());
    broker.on("error", () => {}).on("close", () => client.destroy());
  }
}

export type Reply = [status: number, headers: Record<string, string>, body: unknown];

/** A proxy, an issuer of tokens or a site with a page, as far as a test needs one. Returns its URL. */
export async function site(scope: Scope, handle: (path: string, body: string) => Reply): Promise<string> {
  const server = httpServer(async (request, response) => {
    const [status, headers, body] = handle(request.url ?? "", await text(request));
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  scope.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${await listen(server)}`;
}
