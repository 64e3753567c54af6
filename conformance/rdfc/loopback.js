// Preloaded into the orchestrator, to keep it on this machine. Left alone, it fetches its ontology
// from the web at every start, and listens on every interface.
import { Server } from "node:net";

const realFetch = globalThis.fetch;
const realListen = Server.prototype.listen;

/** @type {typeof fetch} */
globalThis.fetch = async (resource, options) => {
  const { hostname } = new URL(resource.url ?? resource);
  return hostname === "127.0.0.1" ? realFetch(resource, options) : new Response("");
};

/**
 * @param {...unknown} parameters
 * @returns {Server}
 */
Server.prototype.listen = function (...parameters) {
  const narrow = (it) => (it === "0.0.0.0" ? "127.0.0.1" : it);
  const narrowed = parameters.map((it) =>
    it?.host ? { ...it, host: narrow(it.host) } : narrow(it),
  );
  return realListen.apply(this, narrowed);
};
