// Whom the console acts as. Credentials are kept in memory only, and are never sent again once they have been refused.

import { Refused } from "@client/errors";
import { Login } from "@client/login";
import type { Settings } from "@client/options";
import { SharedSocket } from "@client/socket";
import { keep, recall } from "./store";

/** The broker gives a query 60 s. */
const LONGEST_SILENCE_MS = 70_000;
const SOCKET_SILENCE_MS = 15_000;

/** The page may be under a path, with or without a final slash. */
export function urlOf(path: string): URL {
  return new URL(`${location.origin}${location.pathname.replace(/\/?$/, "/")}${path}`);
}

export function hasStatus(error: unknown, status: number): error is Refused {
  return error instanceof Refused && error.status === status;
}

/** It is a label only. The broker decides whether the token is good. */
function subjectOf(token: string): string | undefined {
  try {
    const claims = atob(token.split(".")[1]?.replaceAll("-", "+").replaceAll("_", "/") ?? "");
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(claims, (byte) => byte.charCodeAt(0)))).sub;
  } catch {
    return undefined;
  }
}

export class Session extends Login {
  readonly socket = new SharedSocket(urlOf(""), this, { idle: SOCKET_SILENCE_MS, busy: LONGEST_SILENCE_MS });
  readonly isAnonymous: boolean;
  /** The client's id, or the subject of a token that has one. */
  readonly name: string | undefined;
  /** The first 401 that a new token did not mend. */
  refusal: Refused | undefined;

  constructor(credentials: Settings = {}) {
    super(credentials, urlOf("oauth/token"), LONGEST_SILENCE_MS);
    this.isAnonymous = !credentials.clientId && !credentials.token;
    this.name = credentials.clientId ?? subjectOf(String(credentials.token));
  }

  override async authorization(): Promise<string | undefined> {
    if (this.refusal && !this.isAnonymous) throw this.refusal;
    return super.authorization().catch((error) => {
      throw this.noted(error);
    });
  }

  /** Takes note of the error in which a request has ended, and returns it. */
  noted(error: unknown): unknown {
    if (hasStatus(error, 401) && !this.refusal) {
      this.refusal = error;
      if (this === session) sessionEvents.dispatchEvent(new Event("refused"));
    }
    return error;
  }
}

/** Has the events `refused`, `change` after logging in or out, and before that `parting` if a client has left. */
export const sessionEvents = new EventTarget();

export let session = new Session();

export function become(next: Session): void {
  // A reload forgets the credentials but not the work, so the name of its owner is kept with it.
  const owner = recall<string>("client") ?? recall<string>("client", "localStorage") ?? session.name;
  const isParting = (owner !== undefined || !session.isAnonymous) && (next.name === undefined || next.name !== owner);
  session = next;
  keep("client", next.name);
  keep("client", next.name, "localStorage");
  if (isParting) sessionEvents.dispatchEvent(new Event("parting"));
  sessionEvents.dispatchEvent(new Event("change"));
}
