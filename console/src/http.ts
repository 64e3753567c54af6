// Requests to the broker that served the page.

import { Disconnected } from "@client/errors";
import { refusalOf } from "@client/http";
import { Retry } from "@client/retry";
import { type QueryReply, rowsIn } from "@client/rows";
import { sleep } from "@client/wait";
import { searchOf } from "./routes";
import { type Session, session, urlOf } from "./session";
import type { Dataset } from "./sparql";
import { type Row, type Rows, termOf } from "./terms";
import { upload } from "./upload";

export { Refused } from "@client/errors";
export { hasStatus, urlOf } from "./session";

const LARGEST_REPLY_MIB = 64;
const RETRY_FOR_MS = 5000;

export interface Call {
  /** Without a leading slash, and with any parameters. */
  path: string;
  /** By default POST with a body, and GET without. */
  method?: "GET" | "POST" | "PUT" | "DELETE";
  body?: string | Blob | FormData;
  /** In lower case. */
  headers?: Record<string, string>;
  /** With a key, a request whose reply is lost is sent again. */
  idempotencyKey?: string;
  /** Gets the bytes of the body that have been sent, and their total. */
  onProgress?: (sent: number, total: number) => void;
  signal?: AbortSignal;
}

async function exchange(call: Call, authorization: string | undefined): Promise<Response> {
  const { path, body, method = body === undefined ? "GET" : "POST", idempotencyKey, onProgress, signal } = call;
  const headers = new Headers({ accept: "application/sparql-results+json, application/json", ...call.headers });
  if (authorization) headers.set("authorization", authorization);
  if (idempotencyKey) headers.set("idempotency-key", idempotencyKey);
  // Omitting credentials keeps the browser from asking for a password, and from sending one that it remembers.
  const options = { method, headers, body, signal, credentials: "omit" } as const;
  const sending = onProgress ? upload(urlOf(path), options, onProgress) : fetch(urlOf(path), options);
  const response = await sending.catch((cause) => {
    throw new Disconnected("the request has failed", { cause });
  });
  if (!response.ok) throw refusalOf(response, await response.text().catch(() => ""));
  return response;
}

/** Resolves to a good reply. A refused token is renewed once, and a 401 after that brings up the login dialog. */
export async function send(call: Call, as: Session = session): Promise<Response> {
  const { idempotencyKey, signal = new AbortController().signal } = call;
  const retry = new Retry(as, idempotencyKey ? RETRY_FOR_MS : 0, idempotencyKey);
  for (;;) {
    try {
      const authorization = await as.authorization();
      retry.isSent = true;
      return await exchange(call, authorization);
    } catch (error) {
      signal.throwIfAborted();
      try {
        await sleep(retry.pauseAfter(error), signal);
      } catch (final) {
        as.noted(error);
        throw final;
      }
    }
  }
}

/** As `send`, for a reply in JSON. */
export async function request<Reply>(call: Call): Promise<Reply> {
  const { body } = await send(call);
  const [reader, decoder] = [body?.getReader(), new TextDecoder()];
  let [text, room] = ["", LARGEST_REPLY_MIB << 20];
  try {
    for (let next = await reader?.read(); next && !next.done; next = await reader?.read()) {
      room -= next.value.length;
      if (room < 0) await reader?.cancel();
      else text += decoder.decode(next.value, { stream: true });
    }
    return JSON.parse(text);
  } catch {
    throw new Error(room < 0 ? `the reply is over ${LARGEST_REPLY_MIB} MiB, too much to show` : "the reply broke off");
  }
}

export function sparqlCall(kind: "query" | "update", body: string, dataset: Dataset = {}): Call {
  return { path: kind + searchOf(dataset), headers: { "content-type": `application/sparql-${kind}` }, body };
}

export function jsonCall(path: string, value: unknown): Call {
  return { path, headers: { "content-type": "application/json" }, body: JSON.stringify(value) };
}

/** The rows of any form of query. */
export async function select(call: Call): Promise<Rows<Row>> {
  return rowsIn(await request<QueryReply>(call), termOf);
}
