// What the tests of sepa-js share.

import { on } from "node:events";
import sepaJs from "@arces-wot/sepa-js";

/** The settings for a broker at this URL, which may have a path. */
export function profileOf(address) {
  const url = new URL(address);
  const [port, secure] = [Number(url.port), url.protocol === "https:"];
  const path = (name) => `${url.pathname.replace(/\/$/, "")}${secure ? "/secure" : ""}/${name}`;
  const socket = secure ? "wss" : "ws";
  return {
    host: url.hostname,
    oauth: { register: `${address}/oauth/register`, tokenRequest: `${address}/oauth/token` },
    sparql11protocol: {
      protocol: secure ? "https" : "http",
      port,
      query: { path: path("query") },
      update: { path: path("update") },
    },
    sparql11seprotocol: {
      protocol: socket,
      availableProtocols: { [socket]: { port, path: path("subscribe") } },
    },
  };
}

/** A client for a broker that needs credentials. */
export const secureClient = (address, id, secret) =>
  new sepaJs.client.secure(id, secret, { ...profileOf(address), options: {} });

export const TEMPERATURE = "SELECT ?t { <urn:oven> <urn:temp> ?t }";
export const setTemperature = (value) =>
  `DELETE { ?s ?p ?o } INSERT { ?s ?p "${value}" } WHERE { ?s ?p ?o FILTER(?p = <urn:temp>) }`;

/** The rows of a result, with each term cut down to its value. */
export const values = ({ results }) =>
  results.bindings.map((row) =>
    Object.fromEntries(Object.entries(row).map(([name, term]) => [name, term.value])),
  );

/** Adds `next()`, which waits for a notification and gives [sequence, added, removed]. */
export function listen(subscription) {
  const notifications = on(subscription, "notification");
  subscription.next = async () => {
    const [notification] = (await notifications.next()).value;
    subscription.spuid = notification.spuid;
    const { sequence, addedResults, removedResults } = notification;
    return [sequence, values(addedResults), values(removedResults)];
  };
  return subscription;
}

/** sepa-js reopens a socket that two subscriptions have shared, even after closing it itself. */
export function hangUp(client) {
  for (const { ws } of client.connectionPool.values()) {
    ws.removeAllListeners("close");
    ws.close();
  }
}
