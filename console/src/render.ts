// Terms as elements. An IRI links to its description in the console, and never to itself.

import { element } from "./dom";
import { split } from "./namespaces";
import { hrefOf } from "./routes";
import { noteOf, numberOf, type Prefixes, shorten, type Term, textOf } from "./terms";

const LONGEST_WHOLE_IRI = 32;
/** The last part of a namespace is shown if it is no longer than this. */
const LONGEST_HINT = 10;
const LONGEST_TOOLTIP = 500;

/** A prefixed name if there is one. Otherwise a long IRI loses its start, since its end is what tells it from others. */
export function labelOf(iri: string, prefixes: Prefixes = {}): string {
  const short = shorten(iri, prefixes);
  if (short !== iri || iri.length <= LONGEST_WHOLE_IRI) return short;
  const [namespace] = split(iri);
  const [stem, last] = split(namespace);
  const start = last.length > LONGEST_HINT ? namespace : stem;
  return start.length > "https://".length ? `…${iri.slice(start.length - 1)}` : iri;
}

export function iriLink(iri: string, prefixes: Prefixes = {}): HTMLAnchorElement {
  return element("a", { className: "resource", href: hrefOf("describe", { iri }), title: iri }, labelOf(iri, prefixes));
}

/** A term with its language or datatype. Text past `longest` characters is left out. */
export function termElement(term: Term, prefixes: Prefixes = {}, longest = Number.POSITIVE_INFINITY): HTMLElement {
  if (term.type === "uri") return iriLink(term.value, prefixes);
  const [text, note] = [textOf(term, prefixes), noteOf(term, prefixes)];
  const isNumber = !Number.isNaN(numberOf(term));
  const dir = term["its:dir"] ?? (term.components ? "ltr" : "auto");
  const className = isNumber ? "numeric" : term.type === "literal" ? "" : "resource";
  const title = `${term.value.slice(0, LONGEST_TOOLTIP)} ${note}`.trim();
  // Blank text would look like no value at all.
  const shown = text.trim()
    ? element("bdi", { dir }, text.length > longest ? `${text.slice(0, longest)}…` : text)
    : element("span", { className: "blank" }, JSON.stringify(text.slice(0, longest)));
  return element(
    "span",
    { className: `term ${className}`, title },
    shown,
    note && !isNumber ? element("small", {}, note) : "",
  );
}

/** SPARQL for reading. Left as plain text, a line could break after the question mark of a variable. */
export function sparqlNodes(sparql: string): (Node | string)[] {
  const parts = sparql.split(/(\?[\p{L}\d_]+)/u);
  return parts.map((part, index) => (index % 2 ? element("span", { className: "variable" }, part) : part));
}
