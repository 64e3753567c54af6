/**
 * Stands in for the orchestrator's reasoner, which only infers provenance triples.
 * @returns {void}
 */
export function reasonStream() {}
