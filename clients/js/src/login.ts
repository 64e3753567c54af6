// Tokens, by OAuth 2's client credentials: https://www.rfc-editor.org/rfc/rfc6749#section-4.4

import { type Post, post } from "./http.js";
import type { Settings } from "./options.js";

export class Login {
  readonly #given: Settings["token"];
  readonly #request: Post | undefined;
  readonly #timeout: number;
  #fetched: Promise<string> | undefined;
  #renewAt = 0;

  constructor({ clientId, clientSecret, scope, audience, token }: Settings, url: URL, timeout: number) {
    if ((clientId === undefined) !== (clientSecret === undefined))
      throw new TypeError("clientId and clientSecret go together");
    this.#given = token;
    this.#timeout = timeout;
    if (clientId === undefined || clientSecret === undefined) return;
    if (token !== undefined) throw new TypeError("give either a token, or clientId and clientSecret");
    const authorization = `Basic ${btoa([clientId, clientSecret].map(encodeURIComponent).join(":"))}`;
    const form = { grant_type: "client_credentials", ...(scope && { scope }), ...(audience && { audience }) };
    this.#request = { url, headers: { authorization }, body: new URLSearchParams(form), expected: "access_token" };
  }

  /** The value of an Authorization header. Those who ask at the same time share one request for a token. */
  async authorization(): Promise<string | undefined> {
    if (this.#request && Date.now() >= this.#renewAt) this.#fetched = this.#fetch(this.#request);
    const token = (await (this.#fetched ?? (typeof this.#given === "function" ? this.#given() : this.#given)))?.trim();
    // The token is left out of the message, which may be logged.
    if (token && !/^[ -~]+$/.test(token)) throw new TypeError("a token must be one line of ASCII text");
    return token ? `Bearer ${token}` : undefined;
  }

  /** Call it when the broker refuses the token. Returns whether another can be had. */
  discardToken(): boolean {
    if (this.#renewAt !== Infinity) this.#renewAt = 0;
    return this.#request !== undefined || typeof this.#given === "function";
  }

  async #fetch(request: Post): Promise<string> {
    this.#renewAt = Infinity;
    try {
      const reply = await post<{ access_token: string; expires_in?: number }>(request, this.#timeout);
      this.#renewAt = Date.now() + (1000 * (Number(reply.expires_in) || 60)) / 2;
      return reply.access_token;
    } catch (error) {
      this.#renewAt = 0;
      throw error;
    }
  }
}
