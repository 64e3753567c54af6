// Queries, updates and live results from a Triplewire broker.

export { Client } from "./client.js";
export { Disconnected, OutcomeUnknown, Refused, TriplewireError } from "./errors.js";
export type { Dataset, FeedOptions, LiveOptions, QueryOptions, Settings, UpdateOptions } from "./options.js";
export type { Notification, Row, Rows } from "./rows.js";
export type { Bindings } from "./template.js";
export { iri, langString, literal, triple } from "./terms.js";
export type { Value } from "./values.js";
