// The triples around an IRI, in all graphs, kept current at a bounded cost.
//
// A subscription holds every solution of its pattern, whatever its LIMIT. So only a pattern with few is subscribed to.
// One with many is asked for its first rows again and again.

import { sleep } from "@client/wait";
import { select, sparqlCall } from "../http";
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

/** Resolves when the signal aborts, and rejects when a request fails. */
export async function follow(query: string, { onRows, onStatus }: Reader, signal: AbortSignal): Promise<void> {
  const sparql = `${query} LIMIT ${MOST_ROWS + 1}`;
  try {
    for (;;) {
      const first = await select({ ...sparqlCall("query", sparql), signal });
      onRows(first);
      if (first.length <= MOST_ROWS) {
        const outgrown = new AbortController();
        const onChange = (rows: Row[]): void => {
          onRows(rows);
          if (rows.length > MOST_ROWS) outgrown.abort();
        };
        const until = AbortSignal.any([signal, outgrown.signal]);
        await watch({ sparql }, { signal: until, onRows: onChange, onStatus, minInterval: MIN_INTERVAL_MS });
      }
      await sleep(PAUSE_MS, signal);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}
