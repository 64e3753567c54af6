// A subscription's result, kept current by its notifications. A row keeps its object for as long as it stays.

import { asRows, type Binding, type Decode, decodeRows, type JsonNotification, type Rows } from "./rows.js";

interface Entry {
  /** Rows are told apart by their terms, since different terms may have equal values. */
  identity: string;
  row: Record<string, unknown>;
}

interface Held {
  /** Returns the entries that it has taken out. */
  change(message: JsonNotification, added: Entry[]): Entry[];
  entries(): Entry[];
}

function identityOf(binding: Binding): string {
  return JSON.stringify(Object.entries(binding).sort(([left], [right]) => (left < right ? -1 : 1)));
}

/** Rows in the order in which they came. */
class Bag implements Held {
  readonly #entries = new Set<Entry>();
  readonly #copies = new Map<string, Entry[]>();

  constructor(entries: Entry[] = []) {
    this.#add(entries);
  }

  change(message: JsonNotification, added: Entry[]): Entry[] {
    const removed = message.removedResults.results.bindings.flatMap((it) => this.take(identityOf(it)) ?? []);
    this.#add(added);
    return removed;
  }

  take(identity: string): Entry | undefined {
    const copies = this.#copies.get(identity);
    const entry = copies?.pop();
    if (copies?.length === 0) this.#copies.delete(identity);
    if (entry) this.#entries.delete(entry);
    return entry;
  }

  entries(): Entry[] {
    return [...this.#entries];
  }

  #add(entries: Entry[]): void {
    for (const entry of entries) {
      this.#entries.add(entry);
      if (!this.#copies.get(entry.identity)?.push(entry)) this.#copies.set(entry.identity, [entry]);
    }
  }
}

/** Rows in the order of the query, at the indexes that the broker gives. */
class List implements Held {
  constructor(private list: Entry[]) {}

  change({ addedAt = [], removedAt = [] }: JsonNotification, added: Entry[]): Entry[] {
    const before = this.list;
    const after = new Array<Entry>(before.length - removedAt.length + added.length);
    for (let [index, source, gone, next] = [0, 0, 0, 0]; index < after.length; index++) {
      for (; removedAt[gone] === source; gone++) source++;
      after[index] = (addedAt[next] === index ? added[next++] : before[source++]) as Entry;
    }
    this.list = after;
    return removedAt.map((index) => before[index] as Entry);
  }

  entries(): Entry[] {
    return this.list;
  }
}

export class LiveResult<R> {
  #held: Held = new Bag();
  #variables: string[] | undefined;

  constructor(private readonly decode: Decode) {}

  /** The result after a notification, unless that is a reset which changes nothing. */
  apply(message: JsonNotification): Rows<R> | undefined {
    const { head, results } = message.addedResults;
    const rows = decodeRows<Entry["row"]>(message.addedResults, this.decode);
    const entries = rows.map((row, index) => ({ identity: identityOf(results.bindings[index] ?? {}), row }));
    const isFirst = !this.#variables;
    if (String(this.#variables) !== String(head.vars)) this.#rename(head.vars);
    this.#variables = head.vars;
    if (!message.reset) return this.#rows(entries, this.#held.change(message, entries));

    const before = this.#held.entries();
    const unclaimed = new Bag(before);
    const after = entries.map((entry) => unclaimed.take(entry.identity) ?? entry);
    const [added, removed] = [after.filter((entry, index) => entry === entries[index]), unclaimed.entries()];
    const hasMoved = message.addedAt && after.some((entry, index) => entry.identity !== before[index]?.identity);
    if (!isFirst && !hasMoved && added.length + removed.length === 0) return undefined;
    this.#held = message.addedAt ? new List(after) : new Bag(after);
    return this.#rows(added, removed);
  }

  /** A named subscription may be given another query. */
  #rename(variables: string[]): void {
    for (const entry of this.#held.entries()) {
      const cells = new Map(Object.entries(entry.row));
      entry.row = Object.fromEntries(variables.map((name) => [name, cells.get(name) ?? null]));
    }
  }

  #rows(added: Entry[], removed: Entry[]): Rows<R> {
    const rowsOf = (entries: Entry[]): R[] => entries.map((entry) => entry.row as R);
    return asRows(rowsOf(this.#held.entries()), [...(this.#variables ?? [])], rowsOf(added), rowsOf(removed));
  }
}
