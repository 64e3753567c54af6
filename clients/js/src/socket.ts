// The one WebSocket that a client's subscriptions share. A browser allows a page only six HTTP/1 connections to a host.

import { Disconnected, type ErrorObject, Refused, Silent } from "./errors.js";
import { objectIn } from "./http.js";
import type { Login } from "./login.js";
import type { JsonNotification } from "./rows.js";
import { unlessAborted } from "./wait.js";

/** A page cannot stop reading a socket. So a subscription with this many unread messages is ended, and resumed later. */
const LONGEST_QUEUE = 1000;
/** The connection is dead once this many checks in a row have found it silent. */
const CHECKS = 3;

/** The silence after which a socket is dead. While the broker works on a first result, it is busy and answers no probe. */
export interface Timeout {
  idle: number;
  busy: number;
}

interface Addressed {
  alias?: string;
  spuid?: string;
}

export interface Message extends ErrorObject, Addressed {
  notification?: JsonNotification & Addressed;
  subscribed?: Addressed;
  paused?: ErrorObject & Addressed;
}

/** One subscription on one socket. Its queue is read to the end before `end` counts. */
export class Channel {
  readonly queue: Message[] = [];
  /** Why no more will come. */
  end: Error | "left" | undefined;
  spuid: string | undefined;
  wake = (): void => {};

  constructor(
    readonly alias: string,
    readonly request: string,
  ) {}
}

/** Node has had a WebSocket of its own only since version 22. */
async function webSocketClass(): Promise<typeof WebSocket> {
  return globalThis.WebSocket ?? (await import("ws")).WebSocket;
}

export class Socket {
  isClosed = false;
  readonly #socket: WebSocket & { terminate?: () => void };
  readonly #login: Login;
  readonly #timer: ReturnType<typeof setInterval>;
  /** By alias. One that has been left stays until its `spuid` is known, which an unsubscribe needs. */
  readonly #channels = new Map<string, Channel>();
  #aliases = 0;
  #readers = 0;
  #silentChecks = 0;
  #authorization = "";

  constructor(Class: typeof WebSocket, url: URL, login: Login, timeout: Timeout) {
    this.#login = login;
    this.#socket = new Class(url);
    let hint = "; a page needs its origin in the broker's --allow-origin";
    const broken = (what: string, cause?: Error): void =>
      this.close(new Disconnected(`${url.host}: ${what}`, { cause }));
    this.#socket.onopen = () => {
      hint = "";
      for (const channel of this.#channels.values()) this.#send(channel.request);
    };
    this.#socket.onmessage = ({ data }) => this.#receive(objectIn(data));
    this.#socket.onerror = (event) => {
      const { error } = event as { error?: Error };
      broken(error?.message || `the socket has failed${hint}`, error);
    };
    this.#socket.onclose = ({ code, reason }) => broken(reason || `the socket has closed with ${code}`);
    this.#timer = setInterval(() => {
      const isBusy = [...this.#channels.values()].some((channel) => !channel.spuid);
      const limit = isBusy ? timeout.busy : timeout.idle;
      if (++this.#silentChecks >= (limit / timeout.idle) * CHECKS) this.close(new Silent(url, limit));
      else this.#probe();
    }, timeout.idle / CHECKS);
  }

  subscribe(body: object, authorization: string | undefined): Channel {
    const alias = String(this.#aliases++);
    const channel = new Channel(alias, JSON.stringify({ subscribe: { ...body, alias, authorization } }));
    this.#authorization = authorization ?? "";
    this.#channels.set(alias, channel);
    this.#readers++;
    this.#send(channel.request);
    return channel;
  }

  /** The socket closes with its last subscription, so it keeps no process alive. */
  leave(channel: Channel, cause: Error | "left" = "left"): void {
    if (channel.end) return;
    channel.end = cause;
    channel.wake();
    if (--this.#readers === 0) this.close(new Disconnected("the socket is closed"));
    else if (cause === "left") this.#unsubscribe(channel);
  }

  #unsubscribe({ spuid, alias }: Channel): void {
    if (!spuid) return;
    this.#send(JSON.stringify({ unsubscribe: { spuid } }));
    this.#channels.delete(alias);
  }

  #receive(message: Message): void {
    this.#silentChecks = 0;
    const { alias = "", spuid } = message.notification ?? message.subscribed ?? message.paused ?? message;
    const channel = this.#channels.get(alias);
    if (message.error === "too_large" && !channel) {
      this.#blameLongest(new Refused(message));
    } else if (channel && message.error) {
      this.#channels.delete(alias);
      this.leave(channel, new Refused(message));
    } else if (channel) {
      channel.spuid = spuid;
      if (channel.end) this.#unsubscribe(channel);
      else if (channel.queue.push(message) >= LONGEST_QUEUE) this.leave(channel);
      channel.wake();
    }
  }

  /** A message that is too large closes the socket unread, so its error has no alias. The others must not suffer it again. */
  #blameLongest(error: Refused): void {
    const [longest] = [...this.#channels.values()].sort((left, right) => right.request.length - left.request.length);
    if (longest) this.leave(longest, error);
  }

  /** A page cannot see the broker's pings. `authorize` always gets a reply, and puts subscriptions under a new token. */
  #probe(): void {
    const authorize = (): void => this.#send(JSON.stringify({ authorize: this.#authorization }));
    authorize();
    const renew = (latest = ""): void => {
      if (latest === this.#authorization) return;
      this.#authorization = latest;
      authorize();
    };
    // Without a new token, a subscription goes on until the broker ends it, and then meets this failure itself.
    this.#login.authorization().then(renew, () => {});
  }

  #send(text: string): void {
    if (this.#socket.readyState === this.#socket.OPEN) this.#socket.send(text);
  }

  close(cause: Error): void {
    if (this.isClosed) return;
    this.isClosed = true;
    clearInterval(this.#timer);
    // Closing waits for the other side, which may be dead.
    if (this.#socket.terminate) this.#socket.terminate();
    else this.#socket.close();
    for (const channel of this.#channels.values()) this.leave(channel, cause);
    this.#channels.clear();
  }
}

/** Opens a socket for the first subscription, and another after each break. */
export class SharedSocket {
  #socket: Socket | undefined;

  constructor(
    private readonly base: URL,
    private readonly login: Login,
    private readonly timeout: Timeout,
  ) {}

  /** Has every subscription resume on a new socket. */
  interrupt(cause: Disconnected): void {
    this.#socket?.close(cause);
  }

  /** Sends a `subscribe` with these members, and with the present credentials. */
  async subscribe(body: object, signal: AbortSignal): Promise<[Socket, Channel]> {
    signal.throwIfAborted();
    const ready = Promise.all([webSocketClass(), this.login.authorization()]);
    const [Class, authorization] = await unlessAborted(ready, signal);
    if (!this.#socket || this.#socket.isClosed) {
      const url = new URL("subscribe", this.base.href.replace(/^http/, "ws"));
      this.#socket = new Socket(Class, url, this.login, this.timeout);
    }
    return [this.#socket, this.#socket.subscribe(body, authorization)];
  }
}
