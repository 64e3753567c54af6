// What can go wrong between a client and its broker.

/** A request or a subscription has failed. */
export class TriplewireError extends Error {
  override name = "TriplewireError";
}

/** The error object of the broker or of OAuth 2. */
export interface ErrorObject {
  error?: string;
  error_description?: string;
  status_code?: number;
  [member: string]: unknown;
}

/** The broker, a proxy or the issuer of tokens has answered with an error. */
export class Refused extends TriplewireError {
  override name = "Refused";
  /** The HTTP status. */
  readonly status: number;
  /** A name to branch on, such as `syntax_error`. A proxy's page has none. */
  readonly code: string | undefined;
  /** The whole error object, with any further members. */
  readonly details: ErrorObject;
  /** The milliseconds that the broker asks the client to wait. */
  readonly retryAfter: number;

  constructor(details: ErrorObject, status = details.status_code ?? 0, retryAfter = 0) {
    super(`${status} ${details.error ?? "error"}: ${details.error_description || "no reason was given"}`);
    this.status = status;
    this.code = details.error;
    this.details = details;
    this.retryAfter = retryAfter;
  }
}

/** The broker cannot be reached, or the connection has broken. */
export class Disconnected extends TriplewireError {
  override name = "Disconnected";
}

/** A connection has been given up, since nothing came for so long. */
export class Silent extends Disconnected {
  constructor(
    url: URL,
    readonly milliseconds: number,
  ) {
    super(`${url.host}: no reply for ${milliseconds} ms`);
  }
}

/** An update may or may not have been applied. It is safe to send it again with `key`. */
export class OutcomeUnknown extends TriplewireError {
  override name = "OutcomeUnknown";
  readonly key: string;

  constructor(key: string, cause: Error) {
    super(`the update with the key ${key} may have been applied: ${cause.message}`, { cause });
    this.key = key;
  }
}
