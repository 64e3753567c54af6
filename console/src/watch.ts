// Subscriptions. The JavaScript client keeps them alive, and the broker keeps them in order.

import { LiveResult } from "@client/result";
import { Retry } from "@client/retry";
import { notificationsOf } from "@client/subscription";
import { session } from "./session";
import type { Query } from "./sparql";
import { type Row, type Rows, termOf } from "./terms";

/** Each change costs a pass over the rows, so the broker is asked to merge those that no eye could tell apart. */
const MIN_INTERVAL_MS = 50;

/** A query, an operation of a profile, or a named subscription. */
export type Subject = Query | { jsap: string; id: string; bindings: object } | { name: string };

export interface Watcher {
  signal: AbortSignal;
  /** Gets the whole result, now and after each change. A row keeps its object for as long as it stays. */
  onRows(rows: Rows<Row>): void;
  /** Gets the cause whenever the subscription is interrupted, and `null` whenever it is current. */
  onStatus?(trouble: Error | null): void;
  /** The least time between two changes, in milliseconds. */
  minInterval?: number;
}

/** Resolves when the signal aborts. Rejects when the broker refuses or ends the subscription. */
export async function watch(subject: Subject, watcher: Watcher): Promise<void> {
  const { signal, onRows, onStatus, minInterval = MIN_INTERVAL_MS } = watcher;
  const as = session;
  const body = "name" in subject ? { ...subject, confirm: true } : { ...subject, ordered: true };
  const [result, retry] = [new LiveResult<Row>(termOf), new Retry(as, Number.POSITIVE_INFINITY)];
  try {
    for await (const message of notificationsOf(body, as.socket, retry, { minInterval, onStatus }, signal)) {
      const rows = result.apply(message);
      if (rows) onRows(rows);
    }
  } catch (error) {
    if (!signal.aborted) throw as.noted(error);
  }
}
