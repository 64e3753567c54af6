// The client: queries and updates over HTTP, and subscriptions on one WebSocket.

import { type Post, post } from "./http.js";
import { Login } from "./login.js";
import {
  type FeedOptions,
  graphs,
  type LiveOptions,
  type QueryOptions,
  refuseUnknown,
  type Settings,
  type UpdateOptions,
} from "./options.js";
import { LiveResult } from "./result.js";
import { Retry, randomKey } from "./retry.js";
import {
  type Decode,
  decodeRows,
  type JsonNotification,
  type Notification,
  type QueryReply,
  type Row,
  type Rows,
  rowsIn,
} from "./rows.js";
import { SharedSocket } from "./socket.js";
import { notificationsOf } from "./subscription.js";
import { type Bindings, bind, bindEach } from "./template.js";
import { toNative, toTerm } from "./values.js";
import { onAbort, sleep, unlessAborted } from "./wait.js";

const DATASET_OPTIONS = "defaultGraphs namedGraphs";
const FEED_OPTIONS = "signal minInterval onStatus";

function httpUrl(given: string | URL): URL {
  const url = new URL(given, globalThis.location?.href);
  if (!/^https?:$/.test(url.protocol) || url.username) {
    throw new TypeError("a URL must be such as http://localhost:8000, with no user or password");
  }
  return url;
}

/** A broker at a URL. The type parameter of a method states the shape of its rows, and is not checked. */
export class Client {
  readonly #base: URL;
  readonly #login: Login;
  readonly #decode: Decode;
  readonly #timeout: number;
  readonly #retryFor: number;
  readonly #running = new Set<AbortController>();
  readonly #socket: SharedSocket;
  #isClosed = false;

  constructor(url: string | URL = "http://localhost:8000", settings: Settings = {}) {
    refuseUnknown(settings, "clientId clientSecret tokenUrl scope audience token timeout retryFor native");
    this.#base = httpUrl(url);
    this.#base.pathname = this.#base.pathname.replace(/\/*$/, "/");
    // The broker gives a query 60 s. A timer that is too long for 32 bits would fire at once.
    this.#timeout = Math.min(settings.timeout ?? 70_000, 2 ** 31 - 1);
    this.#retryFor = settings.retryFor ?? 30_000;
    this.#login = new Login(settings, httpUrl(settings.tokenUrl ?? new URL("oauth/token", this.#base)), this.#timeout);
    this.#socket = new SharedSocket(this.#base, this.#login, { idle: this.#timeout, busy: this.#timeout });
    this.#decode = settings.native === false ? toTerm : toNative;
  }

  /** The rows of a query. A graph's have `subject`, `predicate` and `object`, and an ASK's one row has `boolean`. */
  async query<R = Row>(sparql: string, bindings?: Bindings, options: QueryOptions = {}): Promise<Rows<R>> {
    return rowsIn<R>(await this.#query(sparql, bindings, options), this.#decode);
  }

  /** The answer to an ASK query. */
  async ask(sparql: string, bindings?: Bindings, options: QueryOptions = {}): Promise<boolean> {
    const reply = await this.#query(sparql, bindings, options);
    if ("boolean" in reply) return reply.boolean;
    throw new TypeError("ask() takes an ASK query; use query() for any other");
  }

  /**
   * Makes one commit, and resolves once that is durable. An array of bindings runs it for each.
   * Every attempt has the same idempotency key, so the update is applied at most once.
   */
  async update(sparql: string, bindings?: Bindings | readonly Bindings[], options: UpdateOptions = {}): Promise<void> {
    refuseUnknown(options, `${DATASET_OPTIONS} signal key`);
    const body = Array.isArray(bindings) ? bindEach(sparql, bindings) : bind(sparql, bindings as Bindings | undefined);
    const { key = randomKey(), signal } = options;
    if (!/^(?! )[ -~]*[!-~]$/.test(key))
      throw new TypeError("a key must be printable ASCII, with no space at either end");
    const url = this.#url("update", graphs(options, "using-graph-uri", "using-named-graph-uri"));
    const headers = { "content-type": "application/sparql-update", "idempotency-key": key };
    await this.#call({ url, headers, body, expected: "response" }, signal, key);
  }

  /**
   * The whole result, now and after each change, in the order of any ORDER BY.
   * What changes during a break in the connection arrives as one change.
   */
  live<R = Row>(sparql: string, bindings?: Bindings, options: LiveOptions = {}): AsyncGenerator<Rows<R>, void> {
    refuseUnknown(options, `${DATASET_OPTIONS} ${FEED_OPTIONS}`);
    const dataset = graphs(options, "default-graph-uri", "named-graph-uri");
    const result = new LiveResult<R>(this.#decode);
    return this.#subscribe({ sparql: bind(sparql, bindings), ordered: true, ...dataset }, options, (it) =>
      result.apply(it),
    );
  }

  /** As `live`, for a named subscription. No change is skipped, even during a break. */
  follow<R = Row>(name: string, options: FeedOptions = {}): AsyncGenerator<Rows<R>, void> {
    refuseUnknown(options, FEED_OPTIONS);
    const result = new LiveResult<R>(this.#decode);
    return this.#subscribe({ name, confirm: true }, options, (message) => result.apply(message));
  }

  /** Each entry in the feed of a named subscription once, from the position `after`. */
  notifications<R = Row>(
    name: string,
    options: FeedOptions & { after?: string } = {},
  ): AsyncGenerator<Notification<R>, void> {
    refuseUnknown(options, `${FEED_OPTIONS} after`);
    const position = options.after ? /^(.+)-(\d+)$/.exec(options.after) : undefined;
    if (position === null) throw new TypeError('"after" must be the position of a notification');
    const request = { name, confirm: true, ...(position && { epoch: position[1], after: Number(position[2]) }) };
    return this.#subscribe(request, options, ({ addedResults, removedResults, reset = false, epoch, sequence }) => ({
      added: decodeRows<R>(addedResults, this.#decode),
      removed: decodeRows<R>(removedResults, this.#decode),
      reset,
      position: `${epoch}-${sequence}`,
    }));
  }

  /** Ends the subscriptions, and aborts the requests that are under way. */
  close(): void {
    this.#isClosed = true;
    for (const controller of this.#running) controller.abort();
  }

  #url(path: string, parameters: Record<string, string[]>): URL {
    const url = new URL(path, this.#base);
    for (const [name, values] of Object.entries(parameters)) {
      for (const value of values) url.searchParams.append(name, value);
    }
    return url;
  }

  #query(sparql: string, bindings: Bindings | undefined, options: QueryOptions): Promise<QueryReply> {
    refuseUnknown(options, `${DATASET_OPTIONS} signal`);
    const url = this.#url("query", graphs(options, "default-graph-uri", "named-graph-uri"));
    const headers = { "content-type": "application/sparql-query", accept: "application/sparql-results+json" };
    return this.#call({ url, headers, body: bind(sparql, bindings), expected: "head" }, options.signal);
  }

  /** Lets the caller's signal and `close` abort a piece of work. Returns what to call once that is over. */
  #track(work: AbortController, signal: AbortSignal | undefined): () => void {
    if (this.#isClosed) work.abort();
    this.#running.add(work);
    const stopListening = onAbort(signal, () => work.abort(signal?.reason));
    return () => {
      this.#running.delete(work);
      stopListening();
    };
  }

  async #call<T>(request: Post, signal: AbortSignal | undefined, key?: string): Promise<T> {
    const [work, retry] = [new AbortController(), new Retry(this.#login, this.#retryFor, key)];
    const done = this.#track(work, signal);
    try {
      for (;;) {
        try {
          const authorization = await unlessAborted(this.#login.authorization(), work.signal);
          retry.isSent = true;
          const headers = { ...request.headers, ...(authorization && { authorization }) };
          return await post<T>({ ...request, headers }, this.#timeout, work.signal);
        } catch (error) {
          work.signal.throwIfAborted();
          await sleep(retry.pauseAfter(error), work.signal);
        }
      }
    } finally {
      done();
    }
  }

  #subscribe<T>(
    request: object,
    options: FeedOptions,
    read: (message: JsonNotification) => T | undefined,
  ): AsyncGenerator<T, void> {
    const [work, retry] = [new AbortController(), new Retry(this.#login, this.#retryFor)];
    const messages = notificationsOf(request, this.#socket, retry, options, work.signal);
    const track = () => this.#track(work, options.signal);
    const items = (async function* () {
      const done = track();
      try {
        for await (const message of messages) {
          const item = read(message);
          if (item) yield item;
        }
      } catch (error) {
        if (!work.signal.aborted) throw error;
      } finally {
        done();
      }
    })();
    // A generator's own `return` would wait behind a pending `next`, which may be for ever.
    const finish = items.return.bind(items);
    items.return = (value) => {
      work.abort();
      return finish(value);
    };
    return items;
  }
}
