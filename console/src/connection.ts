// Whether the broker answers. One that is frozen or cut off closes nothing, so it has to be asked.

import { Silent } from "@client/errors";
import { byId, setState } from "./dom";
import { session, sessionEvents, urlOf } from "./session";

const ASK_EVERY_MS = 2000;
const PATIENCE_MS = 5000;

type Health = "unknown" | "well" | "unwell" | "silent";

let health: Health = "unknown";

export function isSilent(): boolean {
  return health === "silent";
}

function show(): void {
  const badge = byId("connection", HTMLElement);
  if (health === "silent") setState(badge, "No answer", "bad");
  else if (session.refusal && !session.isAnonymous) setState(badge, "Logged out", "bad");
  else if (health === "unwell") setState(badge, "Not ready", "waiting");
  else if (health === "well") setState(badge, "Connected", "good");
}

async function ask(): Promise<Health> {
  try {
    const reply = await fetch(urlOf("health"), { credentials: "omit", signal: AbortSignal.timeout(PATIENCE_MS) });
    await reply.blob();
    // A proxy answers with 502 or 504 for a broker that does not.
    return reply.ok ? "well" : reply.status === 503 ? "unwell" : "silent";
  } catch {
    return "silent";
  }
}

export async function watchConnection(): Promise<never> {
  for (const type of ["change", "refused"]) sessionEvents.addEventListener(type, show);
  for (let answeredAt = Date.now(); ; ) {
    const before = health;
    health = await ask();
    // The socket would take longer to notice, and its results would look live until then.
    if (health !== "silent") answeredAt = Date.now();
    else if (before !== "silent") session.socket.interrupt(new Silent(urlOf(""), Date.now() - answeredAt));
    show();
    await new Promise((resume) => setTimeout(resume, ASK_EVERY_MS));
  }
}
