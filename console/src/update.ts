// Sends updates so that one press commits once, even where the browser repeats a request whose reply is lost.

import { OutcomeUnknown } from "@client/errors";
import { randomKey } from "@client/retry";
import { messageOf } from "./dom";
import { duration } from "./format";
import { type Call, request } from "./http";

/** The last update, while its outcome is unknown. Sending the same again uses the same key. */
let unsettled: { request: string; key: string } | undefined;

/** Says how it went. */
export async function update(call: Call): Promise<string> {
  const [started, text] = [performance.now(), JSON.stringify(call)];
  const mine = unsettled?.request === text ? unsettled : { request: text, key: randomKey() };
  unsettled = mine;
  try {
    await request({ ...call, idempotencyKey: mine.key });
  } catch (error) {
    // A refused request leaves its key as it was, so the key is kept then too.
    if (!(error instanceof OutcomeUnknown)) throw error;
    throw new Error(`${messageOf(error.cause)}. It is safe to send the same update again: it is applied at most once`);
  }
  if (unsettled === mine) unsettled = undefined;
  return `Committed in ${duration(performance.now() - started)}`;
}

/** The reply may come before the second click of a double click, or before a held key repeats. Neither is a new press. */
export function ignoreRepeatedPresses(within: HTMLElement): void {
  const ignore = (event: Event): void => {
    event.preventDefault();
    event.stopPropagation();
  };
  const onClick = (event: MouseEvent): void => {
    if (event.detail > 1 && event.target instanceof HTMLButtonElement) ignore(event);
  };
  const onKey = (event: KeyboardEvent): void => {
    const isText = event.target instanceof HTMLTextAreaElement || (event.target as HTMLElement).isContentEditable;
    if (event.repeat && event.key === "Enter" && (event.ctrlKey || event.metaKey || !isText)) ignore(event);
  };
  within.addEventListener("click", onClick, { capture: true });
  within.addEventListener("keydown", onKey, { capture: true });
}
