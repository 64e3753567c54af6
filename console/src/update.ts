// Sends updates so that one press commits once, even where the browser repeats a request whose reply is lost.

import { OutcomeUnknown, Refused } from "@client/errors";
import { randomKey } from "@client/retry";
import { messageOf } from "./dom";
import { amount, count } from "./format";
import { type Call, send } from "./http";
import { sessionEvents } from "./session";
import { keep, recall } from "./store";
import { forgetVocabulary } from "./vocabulary";

const MOST_UNSETTLED = 20;
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

type Attempt = Pick<Call, "path" | "method" | "body"> & { key: string };

/** The updates whose outcome is not known. Sending one of them again uses its key, even after a reload. */
let unsettled = recall<Attempt[]>("unsettled") ?? [];

function setUnsettled(attempts: Attempt[]): void {
  unsettled = attempts.slice(-MOST_UNSETTLED);
  const texts = unsettled.filter(({ body }) => typeof body === "string");
  keep("unsettled", texts);
}

sessionEvents.addEventListener("parting", () => setUnsettled([]));

/** The broker does not count for a client that may write more than it may read. */
function changeIn(headers: Headers): string {
  if (!headers.has("quads-added")) return "Committed";
  const [added, removed] = [Number(headers.get("quads-added")), Number(headers.get("quads-removed"))];
  return added + removed > 0
    ? `Committed: ${count(added, "quad")} added, ${amount(removed)} removed`
    : "Nothing changed";
}

/** Says how it went. */
export async function update(call: Call): Promise<string> {
  const { path, method, body } = call;
  const earlier = unsettled.find((it) => it.path === path && it.method === method && it.body === body);
  const mine = earlier ?? { path, method, body, key: randomKey() };
  const settle = (): void => setUnsettled(unsettled.filter((it) => it !== mine));
  if (!earlier) setUnsettled([...unsettled, mine]);
  try {
    const { headers } = await send({ ...call, idempotencyKey: mine.key });
    settle();
    forgetVocabulary();
    return `${changeIn(headers)} · ${CLOCK.format()}`;
  } catch (error) {
    // A refusal says nothing of an earlier attempt.
    if (error instanceof Refused && !earlier) settle();
    if (!(error instanceof OutcomeUnknown)) throw error;
    throw new Error(`${messageOf(error.cause)}. It is safe to send the same update again: it is applied at most once`);
  }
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
