// Results, as the broker sends them and as the caller gets them.

import { XSD } from "./terms.js";
import type { JsonTerm, Value } from "./values.js";

/** A value for each variable, which is `null` where that is unbound. */
export type Row = Record<string, Value | null>;

/** A whole result. In a live one, `added` and `removed` say how it differs from the last. */
export interface Rows<R = Row> extends Array<R> {
  readonly variables: string[];
  readonly added: R[];
  readonly removed: R[];
}

/** One entry in the feed of a named subscription. */
export interface Notification<R = Row> {
  added: R[];
  removed: R[];
  /** Whether `added` is the whole result, which replaces what the reader has. */
  reset: boolean;
  /** What to pass as `after` in order to go on from here. */
  position: string;
}

export type Binding = Record<string, JsonTerm>;

export interface JsonResults {
  head: { vars: string[] };
  results: { bindings: Binding[] };
}

export type QueryReply = JsonResults | { boolean: boolean };

export interface JsonNotification {
  spuid: string;
  sequence: number;
  epoch?: string;
  reset?: boolean;
  addedResults: JsonResults;
  removedResults: JsonResults;
  addedAt?: number[];
  removedAt?: number[];
}

export type Decode = (term: JsonTerm) => unknown;

/** A variable may be named `constructor` or `__proto__`. */
export function decodeRows<R>({ head, results }: JsonResults, decode: Decode): R[] {
  return results.bindings.map((binding) => {
    const cell = (name: string) => [name, Object.hasOwn(binding, name) ? decode(binding[name] as JsonTerm) : null];
    return Object.fromEntries(head.vars.map(cell));
  });
}

/** The further members are not enumerable, so the rows print and compare as a plain array. */
export function asRows<R>(rows: R[], variables: string[], added: R[] = [], removed: R[] = []): Rows<R> {
  const members = { variables: { value: variables }, added: { value: added }, removed: { value: removed } };
  return Object.defineProperties(rows, members) as Rows<R>;
}

/** An ASK gives the row that a subscription to it has. */
export function rowsIn<R>(reply: QueryReply, decode: Decode): Rows<R> {
  if (!("boolean" in reply)) return asRows(decodeRows<R>(reply, decode), reply.head.vars);
  const boolean = { type: "literal", value: String(reply.boolean), datatype: `${XSD}boolean` } as const;
  return rowsIn({ head: { vars: ["boolean"] }, results: { bindings: [{ boolean }] } }, decode);
}
