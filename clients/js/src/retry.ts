// Which failures are worth another try, and when.

import { Disconnected, OutcomeUnknown, Refused, TriplewireError } from "./errors.js";
import type { Login } from "./login.js";

const FIRST_PAUSE = 100;
const LONGEST_PAUSE = 5000;
/** It spreads a crowd of clients. The subscriptions of one come back together, and so share a socket. */
const JITTER = 0.5 + Math.random() / 2;

// Only Node names the cause. In a browser, any failed request may have arrived.
const UNTRUSTED = /CERT|UNABLE_TO_VERIFY/;
const NEVER_SENT = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|CONNECT_TIMEOUT|CERT|UNABLE_TO_VERIFY/;

function causeOf(error: Error): string {
  return String((error.cause as { code?: unknown } | undefined)?.code);
}

function mayHaveApplied(error: TriplewireError): boolean {
  if (error instanceof Refused)
    return error.status >= 500 && !["store_full", "remote_failure"].includes(error.code ?? "");
  return error instanceof Disconnected && !NEVER_SENT.test(causeOf(error));
}

/** `crypto.randomUUID` is missing from a page that came by plain HTTP. */
export function randomKey(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16).padStart(8, "0")).join("");
}

/** The attempts at one request or subscription. `key` is that of an update. */
export class Retry {
  /** Whether the present attempt has got past logging in. */
  isSent = false;
  #deadline: number | undefined;
  #pause = FIRST_PAUSE;
  #hasWorked = false;
  #hasRenewed = false;
  #isInDoubt = false;

  constructor(
    private readonly login: Login,
    private readonly patience: number,
    private readonly key?: string,
  ) {}

  /** A subscription that has once worked is resumed for as long as it takes. */
  succeeded(): void {
    this.#hasWorked = true;
    this.#hasRenewed = false;
    this.#pause = FIRST_PAUSE;
  }

  /** The milliseconds to wait before the next attempt. Throws if there is to be none. */
  pauseAfter(error: unknown): number {
    if (!(error instanceof TriplewireError)) return this.#giveUp(error);
    const [wasSent, hasRenewed] = [this.isSent, this.#hasRenewed];
    this.isSent = false;
    this.#isInDoubt ||= wasSent && mayHaveApplied(error);
    const isTokenRefused = wasSent && error instanceof Refused && error.code === "invalid_grant";
    // A subscription also ends so when its client loses a graph, and can go on with the rest.
    this.#hasRenewed = isTokenRefused && (this.login.discardToken() || this.#hasWorked);
    if (this.#hasRenewed && !hasRenewed) return 0;
    if (!this.#mayPass(error)) return this.#giveUp(error);
    // A broker that can answer is in no need of a quick return.
    const least = error instanceof Refused ? Math.max(error.retryAfter, 1000) : 0;
    const pause = least + this.#pause * JITTER;
    this.#pause = Math.min(2 * this.#pause, LONGEST_PAUSE);
    this.#deadline ??= performance.now() + this.patience;
    const left = this.#hasWorked ? Infinity : this.#deadline - performance.now();
    return left > least ? Math.min(pause, left) : this.#giveUp(error);
  }

  #mayPass(error: TriplewireError): boolean {
    if (!(error instanceof Refused)) return error instanceof Disconnected && !UNTRUSTED.test(causeOf(error));
    const { status, code } = error;
    return [429, 503].includes(status) || ([502, 504].includes(status) && !code) || (this.#hasWorked && status >= 500);
  }

  #giveUp(error: unknown): never {
    // Text that does not parse cannot have been applied before.
    const isFutile = error instanceof Refused && error.code === "syntax_error";
    throw this.key && this.#isInDoubt && !isFutile ? new OutcomeUnknown(this.key, error as Error) : error;
  }
}
