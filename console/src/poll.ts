// Keeps current what cannot be subscribed to, by asking for it again and again.

import { Disconnected } from "@client/errors";
import { sleep, unlessAborted } from "@client/wait";
import { isSilent } from "./connection";
import { hasStatus } from "./http";

/** What is slow to answer is asked for less often, so that it takes no more than this share of the broker's time. */
const LARGEST_SHARE = 0.1;
const LONGEST_PAUSE_MS = 60_000;
const SILENCE_CHECK_MS = 500;
const TYPING_PAUSE_MS = 250;

export interface Polled<T> {
  read(signal: AbortSignal): Promise<T>;
  show(value: T): void;
  fail(error: unknown): void;
  /** The least time between two readings, in milliseconds. */
  pause?: number;
}

/** A broker that is frozen fails no request, so without this its last answer would go on looking current. */
async function unlessSilent<T>(read: Polled<T>["read"], signal: AbortSignal): Promise<T> {
  const silence = new AbortController();
  const checking = setInterval(() => isSilent() && silence.abort(new Disconnected("no answer")), SILENCE_CHECK_MS);
  try {
    return await unlessAborted(read(AbortSignal.any([signal, silence.signal])), silence.signal);
  } finally {
    clearInterval(checking);
  }
}

/**
 * Runs until `left` aborts, or until the broker refuses the client. Returns a function that reads again at once, and
 * drops any reading that is under way.
 */
export function poll<T>(left: AbortSignal, { read, show, fail, pause = 1000 }: Polled<T>): () => void {
  let current = new AbortController();
  const run = async (signal: AbortSignal): Promise<void> => {
    let before = 0;
    for (let isFirst = true; !signal.aborted; isFirst = false) {
      const started = performance.now();
      try {
        if (isFirst || !document.hidden) {
          const value = await unlessSilent(read, signal);
          if (!signal.aborted) show(value);
        }
      } catch (error) {
        if (!signal.aborted) fail(error);
        if (hasStatus(error, 401) || hasStatus(error, 403)) return;
      }
      // One slow answer may be that of a broker that was frozen, so it takes two in a row.
      const took = isSilent() ? 0 : performance.now() - started;
      const fair = Math.min(Math.min(took, before) / LARGEST_SHARE, LONGEST_PAUSE_MS);
      before = took;
      await sleep(Math.max(pause, fair), signal).catch(() => {});
    }
  };
  const restart = (): void => {
    current.abort();
    current = new AbortController();
    run(AbortSignal.any([left, current.signal]));
  };
  restart();
  return restart;
}

/** A handler for a filter's input, so that a word costs the broker one search, and not one for each letter. */
export function afterTyping(search: () => void): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_PAUSE_MS);
  };
}
