// What a client and its methods take besides SPARQL and bindings. All times are in milliseconds.

import type { TriplewireError } from "./errors.js";

export interface Settings {
  /** Credentials for which the client fetches and renews tokens. A page cannot keep a secret, so give that a `token`. */
  clientId?: string;
  clientSecret?: string;
  /** Where it fetches them, by default from the broker, and what it asks for. */
  tokenUrl?: string | URL;
  scope?: string;
  audience?: string;
  /** A token, or a function that is asked for one before each request. */
  token?: string | (() => string | undefined | Promise<string | undefined>);
  /** The silence after which a connection counts as dead. */
  timeout?: number;
  /** For how long a request, or the start of a subscription, is tried again. */
  retryFor?: number;
  /** With `false`, every value is an RDF/JS term, as it is spelled. */
  native?: boolean;
}

export interface Dataset {
  /** An IRI or several, in place of the text's own FROM or USING. */
  defaultGraphs?: string | readonly string[];
  /** The same for FROM NAMED or USING NAMED. */
  namedGraphs?: string | readonly string[];
}

export interface QueryOptions extends Dataset {
  signal?: AbortSignal;
}

export interface UpdateOptions extends QueryOptions {
  /** The idempotency key, by default a random one. */
  key?: string;
}

export interface FeedOptions {
  /** Ends the subscription, and with it the loop that reads it. */
  signal?: AbortSignal;
  /** At most one change in this time, which is the net effect of those that it stands for. */
  minInterval?: number;
  /** Gets the cause whenever the subscription is interrupted, and `null` whenever it is current. */
  onStatus?: (trouble: TriplewireError | null) => void;
}

export interface LiveOptions extends FeedOptions, Dataset {}

/** A misspelt option could quietly pick other graphs. */
export function refuseUnknown(options: object, known: string): void {
  const unknown = Object.keys(options).find((name) => !known.split(" ").includes(name));
  if (unknown) throw new TypeError(`there is no option "${unknown}"; the options are: ${known}`);
}

/** The dataset under the protocol's names. */
export function graphs(dataset: Dataset, defaultName: string, namedName: string): Record<string, string[]> {
  return { [defaultName]: [dataset.defaultGraphs ?? []].flat(), [namedName]: [dataset.namedGraphs ?? []].flat() };
}
