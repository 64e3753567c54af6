// One exchange over HTTP.

import { Disconnected, type ErrorObject, Refused, TriplewireError } from "./errors.js";
import { onAbort } from "./wait.js";

export interface Post {
  url: URL;
  headers: Record<string, string>;
  body: string | URLSearchParams;
  /** A member that the JSON of a good reply has. */
  expected: string;
}

/** Gives up after `timeout` without a byte. */
export async function post<T>(
  { url, headers, body, expected }: Post,
  timeout: number,
  signal?: AbortSignal,
): Promise<T> {
  const exchange = new AbortController();
  const stopListening = onAbort(signal, () => exchange.abort());
  const arm = () => setTimeout(() => exchange.abort(new Error(`no reply for ${timeout} ms`)), timeout);
  let [timer, text] = [arm(), ""];
  let response: Response;
  try {
    // Otherwise a browser would answer a refusal of these credentials by asking its user for a password.
    const credentials = headers.authorization ? "omit" : "same-origin";
    response = await fetch(url, { method: "POST", headers, body, credentials, signal: exchange.signal });
    const [reader, decoder] = [response.body?.getReader(), new TextDecoder()];
    for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
      clearTimeout(timer);
      timer = arm();
      text += decoder.decode(chunk.value, { stream: true });
    }
  } catch (error) {
    signal?.throwIfAborted();
    // Node says what went wrong in the cause.
    const cause = ((error as Error).cause ?? error) as Error & { code?: string };
    throw new Disconnected(`${url.host}: ${cause.message || cause.code}`, { cause });
  } finally {
    clearTimeout(timer);
    stopListening();
  }
  if (!response.ok) throw refusalOf(response, text);
  const reply = objectIn(text);
  if (!(expected in reply)) throw new TriplewireError(`the reply is not JSON with "${expected}"; is the URL right?`);
  return reply as T;
}

/** `text` is the body, which from a proxy may be anything. */
export function refusalOf({ status, headers }: Response, text: string): Refused {
  const reply = objectIn(text);
  const details = typeof reply.error === "string" ? reply : { error_description: text.slice(0, 200).trim() };
  return new Refused(details, status, 1000 * Number(headers.get("retry-after")) || 0);
}

export function objectIn(text: string): ErrorObject {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
  }
}
