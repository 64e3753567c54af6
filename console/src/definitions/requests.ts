// The life cycle of a definition, over HTTP. Each change names the version that it replaces, so none is lost unseen.

import { jsonCall, request, send } from "../http";
import type { Page } from "../subscriptions/status";
import { isObject, parseExactly } from "./json";
import type { Kind, Members, Status } from "./kind";
import { memberNames } from "./schema";

export interface Address {
  kind: Kind;
  name: string;
}

export interface Version {
  status: Status;
  /** The same, with numbers that keep their digits and cannot be computed with. */
  exact: Status;
  /** A model has none during its first training. */
  etag: string | null;
}

export interface DryRun {
  etag: string | null;
  differences: { member: string; from?: unknown; to?: unknown; secret?: true }[];
  discards: string | null;
  ownedByAnother: boolean;
}

export function pathOf({ kind, name }: Address, below = ""): string {
  // A browser would resolve dots in the URL, and so send the request to another route.
  if (/^\.{0,2}$/.test(name)) throw new Error("give it a name, of letters, digits, -, _ and .");
  return `${kind.path}/${encodeURIComponent(name)}${below && `/${below}`}`;
}

function precondition(etag: string | null): Record<string, string> {
  return etag === null ? { "if-none-match": "*" } : { "if-match": etag };
}

async function versionOf(kind: Kind, reply: Response): Promise<Version> {
  const text = await reply.text();
  const statusOf = (parsed: never): Status => kind.statusOf?.(parsed) ?? parsed;
  return {
    status: statusOf(JSON.parse(text) as never),
    exact: statusOf(parseExactly(text) as never),
    etag: reply.headers.get("etag"),
  };
}

/** Those in trouble come first. */
export async function list(kind: Kind, search: string, limit: number, signal: AbortSignal): Promise<Page<Status>> {
  if (kind.list) return kind.list(search, limit, signal);
  const all = await request<Status[]>({ path: kind.path, signal });
  const found = all.filter((it) => `${it.name} ${kind.summary(it)}`.toLowerCase().includes(search.toLowerCase()));
  found.sort((one, other) => Number(!one.error) - Number(!other.error));
  return { items: found.slice(0, limit), total: found.length };
}

export async function read(address: Address, signal: AbortSignal): Promise<Version> {
  return versionOf(address.kind, await send({ path: pathOf(address), signal }));
}

/** The members whose PUT changes nothing. Each secret is `{"keep":true}`, and what is empty is left out. */
export async function membersOf(kind: Kind, { exact }: Version, signal: AbortSignal): Promise<Members> {
  const shown = kind.membersOf ? await kind.membersOf(exact, signal) : { ...exact };
  const names = await memberNames(kind);
  const withoutNulls = (object: Members): Members =>
    Object.fromEntries(Object.entries(object).filter(([, it]) => it !== null));
  const members: Members = {};
  for (const [name, value] of Object.entries(withoutNulls(shown))) {
    if (names.includes(name) && !["[]", "{}"].includes(JSON.stringify(value)))
      members[name] = isObject(value) ? withoutNulls(value) : value;
  }
  for (const secret of exact.withheld ?? []) {
    const [outer = "", inner] = secret.split(".");
    members[outer] = inner ? { ...(members[outer] as Members), [inner]: { keep: true } } : { keep: true };
  }
  return members;
}

/** With a tag of `null`, the name must be free. */
export async function put(address: Address, members: Members, etag: string | null): Promise<Version> {
  const call = jsonCall(pathOf(address), members);
  return versionOf(
    address.kind,
    await send({ ...call, method: "PUT", headers: { ...call.headers, ...precondition(etag) } }),
  );
}

/** Without a tag, the members are compared with whatever the name has now. */
export function tryPut(address: Address, members: Members, etag?: string): Promise<DryRun> {
  const call = jsonCall(pathOf(address, "dry-run"), members);
  return request({ ...call, method: "PUT", headers: { ...call.headers, ...(etag && precondition(etag)) } });
}

export async function remove(address: Address, etag: string | null): Promise<void> {
  await send({ path: pathOf(address), method: "DELETE", headers: etag === null ? {} : precondition(etag) });
}
