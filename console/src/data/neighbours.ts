// The triples around an IRI, in all graphs, kept current at a bounded cost.
//
// A subscription holds every solution of its pattern, whatever its LIMIT. So only a pattern with few is subscribed to.
// One with many is asked for its first rows again and again.

import { sleep, unlessAborted } from "@client/wait";
import { Refused, select, sparqlCall } from "../http";
import { poll } from "../poll";
import type { Row } from "../terms";
import { watch } from "../watch";

export const MOST_ROWS = 500;
const PAUSE_MS = 3000;
const MIN_INTERVAL_MS = 200;

/** `?graph` is unbound for the default graph. */
export function inEveryGraph(pattern: string): string {
  return `SELECT * {\n  { ${pattern} }\n  UNION\n  { GRAPH ?graph { ${pattern} } }\n}`;
}

export interface Reader {
  /** With more than `MOST_ROWS`, there are others too. */
  onRows(rows: Row[]): void;
  onStatus(trouble: Error | null): void;
}

/** Whether the same request would be refused again, while a broker that is away or busy may yet answer it. */
function isFinal(error: unknown): boolean {
  return error instanceof Refused && error.status < 500 && error.status !== 429;
}

function askWhileMany(sparql: string, { onRows, onStatus }: Reader, signal: AbortSignal): Promise<void> {
  const settled = new AbortController();
  const asking = new Promise<void>((resolve, reject) => {
    poll(AbortSignal.any([signal, settled.signal]), {
      read: (signal) => select({ ...sparqlCall("query", sparql), signal }),
      show: (rows) => {
        onRows(rows);
        if (rows.length <= MOST_ROWS) resolve();
      },
      fail: (error) => (isFinal(error) ? reject(error) : onStatus(error as Error)),
      pause: PAUSE_MS,
    });
  });
  return unlessAborted(asking, signal).finally(() => settled.abort());
}

function watchWhileFew(sparql: string, { onRows, onStatus }: Reader, signal: AbortSignal): Promise<void> {
  const outgrown = new AbortController();
  const onChange = (rows: Row[]): void => {
    onRows(rows);
    if (rows.length > MOST_ROWS) outgrown.abort();
  };
  const until = AbortSignal.any([signal, outgrown.signal]);
  return watch({ sparql }, { signal: until, onRows: onChange, onStatus, minInterval: MIN_INTERVAL_MS });
}

/** Resolves when the signal aborts, and rejects when the broker refuses. */
export async function follow(query: string, reader: Reader, signal: AbortSignal): Promise<void> {
  const sparql = `${query} LIMIT ${MOST_ROWS + 1}`;
  try {
    for (;;) {
      await askWhileMany(sparql, reader, signal);
      await watchWhileFew(sparql, reader, signal);
      await sleep(PAUSE_MS, signal);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}
