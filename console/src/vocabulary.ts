// The IRIs that the data uses, as far as the client may read it.

import { select, sparqlCall } from "./http";
import { USUAL_PREFIXES } from "./namespaces";
import { sessionEvents } from "./session";

const MOST_OF_A_KIND = 5000;
const FRESH_FOR_MS = 60_000;
/** Where looking at all the data takes longer, a sample is used from then on. */
const PATIENCE_MS = 3000;
const SAMPLE = 100_000;

const inAnyGraph = (pattern: string): string => `{ ${pattern} } UNION { GRAPH ?g { ${pattern} } }`;

const PATTERNS = {
  class: `${inAnyGraph("?s a ?iri")} UNION ${inAnyGraph(`?iri <${USUAL_PREFIXES.rdfs}subClassOf> ?o`)}`,
  property: inAnyGraph("?s ?iri ?o"),
  graph: "GRAPH ?iri {}",
  resource: inAnyGraph("?iri ?p ?o"),
};

export type Kind = keyof typeof PATTERNS;

const known = new Map<Kind, { iris: Promise<string[]>; until: number }>();
const sampled = new Set<Kind>();

async function find(kind: Kind): Promise<string[]> {
  const pattern = sampled.has(kind) ? `{ SELECT ?iri { ${PATTERNS[kind]} } LIMIT ${SAMPLE} }` : PATTERNS[kind];
  const sparql = `SELECT DISTINCT ?iri { ${pattern} FILTER isIRI(?iri) } LIMIT ${MOST_OF_A_KIND}`;
  const signal = AbortSignal.timeout(PATIENCE_MS);
  try {
    return (await select({ ...sparqlCall("query", sparql), signal })).flatMap(({ iri }) => iri?.value ?? []);
  } catch {
    // Typing goes on without suggestions. Running the text will show what is wrong.
    if (!signal.aborted || sampled.has(kind)) return [];
    sampled.add(kind);
    return find(kind);
  }
}

export function irisOf(kind: Kind): Promise<string[]> {
  const entry = known.get(kind);
  if (entry && entry.until > Date.now()) return entry.iris;
  const iris = find(kind);
  known.set(kind, { iris, until: Date.now() + FRESH_FOR_MS });
  return iris;
}

/** Call it when the data is known to have changed. */
export function forgetVocabulary(): void {
  known.clear();
}

sessionEvents.addEventListener("change", forgetVocabulary);
