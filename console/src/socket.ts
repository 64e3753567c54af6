// The one WebSocket of all the console's subscriptions. After a break it connects and subscribes again.

import { credentials, type Refusal, Refused, urlOf } from "./http";
import type { Results } from "./terms";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 5000;

export interface Notification {
  spuid: string;
  alias: string;
  /** Each 0 has the whole result. */
  sequence: number;
  addedResults: Results;
  removedResults: Results;
}

export interface Subscriber {
  /** The members of `subscribe` that say what to. */
  readonly subject: object;
  notify(notification: Notification): void;
  /** It will start again from sequence 0. */
  interrupt(): void;
  /** It has ended. */
  fail(error: Error): void;
}

type Message = { notification?: Notification; alias?: string } & (Refusal | { error?: undefined });

export class Socket {
  readonly #onState: (isConnected: boolean) => void;
  readonly #byAlias = new Map<string, { subscriber: Subscriber; spuid?: string }>();
  #socket: WebSocket;
  #pause = FIRST_PAUSE_MS;
  #made = 0;

  constructor(onState: (isConnected: boolean) => void) {
    this.#onState = onState;
    this.#socket = this.#connect();
  }

  /** Returns the function that unsubscribes. */
  subscribe(subscriber: Subscriber): () => void {
    const alias = `console-${++this.#made}`;
    this.#byAlias.set(alias, { subscriber });
    this.#ask(alias, subscriber);
    return () => {
      const spuid = this.#byAlias.get(alias)?.spuid;
      this.#byAlias.delete(alias);
      if (spuid) this.#send({ unsubscribe: { spuid } });
    };
  }

  #connect(): WebSocket {
    const socket = new WebSocket(urlOf("subscribe").href.replace(/^http/, "ws"));
    socket.onopen = () => {
      this.#pause = FIRST_PAUSE_MS;
      this.#onState(true);
      for (const [alias, { subscriber }] of this.#byAlias) this.#ask(alias, subscriber);
    };
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = ({ code }) => this.#recover(code);
    return socket;
  }

  #recover(code: number): void {
    this.#onState(false);
    for (const [alias, entry] of this.#byAlias) {
      // Asking again would only close the next socket too.
      if (code === 1009 && !entry.spuid) this.#fail(alias, new Error("a request is larger than --max-frame"));
      else entry.subscriber.interrupt();
      entry.spuid = undefined;
    }
    setTimeout(
      () => {
        this.#socket = this.#connect();
      },
      this.#pause * (1 - Math.random() / 2),
    );
    this.#pause = Math.min(2 * this.#pause, LONGEST_PAUSE_MS);
  }

  #receive(message: Message): void {
    const { notification, alias } = message;
    if (notification) this.#deliver(notification);
    // A broker that is stopping closes the socket next.
    else if (message.error && alias && message.status_code !== 503) this.#fail(alias, new Refused(message));
  }

  #deliver(notification: Notification): void {
    const { alias, spuid, sequence } = notification;
    const entry = this.#byAlias.get(alias);
    if (entry) {
      entry.spuid = spuid;
      entry.subscriber.notify(notification);
    } else if (sequence === 0) {
      // It was given up before its spuid was known.
      this.#send({ unsubscribe: { spuid } });
    }
  }

  #fail(alias: string, error: Error): void {
    const entry = this.#byAlias.get(alias);
    this.#byAlias.delete(alias);
    entry?.subscriber.fail(error);
  }

  #ask(alias: string, { subject }: Subscriber): void {
    this.#send({ subscribe: { ...subject, alias, ...credentials } });
  }

  #send(message: object): void {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }
}
