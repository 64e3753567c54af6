// RDF terms as SPARQL's JSON results have them: https://www.w3.org/TR/sparql12-results-json/

import { XSD } from "@client/terms";
import type { JsonTerm } from "@client/values";
import { USUAL_PREFIXES } from "./namespaces";

export type { Rows } from "@client/rows";
export { XSD };

export interface Term {
  type: string;
  value: string;
  datatype?: string;
  "xml:lang"?: string;
  "its:dir"?: string;
  /** Of a triple term, whose `value` is then its text. */
  components?: Term[];
}

/** A term for each variable, or `null` where that is unbound. */
export type Row = Record<string, Term | null>;

export type Prefixes = Record<string, string>;

const NUMERIC = /^(decimal|double|float|(\w+I|i)nteger|(unsigned)?(long|int|short|byte))$/i;

export function termOf({ value, ...rest }: JsonTerm): Term {
  if (typeof value === "string") return { ...rest, value };
  const term = { ...rest, value: "", components: [value.subject, value.predicate, value.object].map(termOf) };
  return { ...term, value: textOf(term, {}) };
}

/** A literal's language and direction, or its datatype unless that is `xsd:string`. */
export function noteOf(term: Term, prefixes: Prefixes): string {
  if (term["xml:lang"]) return `@${term["xml:lang"]}${term["its:dir"] ? `--${term["its:dir"]}` : ""}`;
  return term.datatype && xsdType(term) !== "string" ? shorten(term.datatype, prefixes) : "";
}

/** The local name of the term's datatype, if that is one of XML Schema's. */
export function xsdType(term: Term | null | undefined): string {
  return term?.datatype?.startsWith(XSD) ? term.datatype.slice(XSD.length) : "";
}

/** The value of a finite number, and otherwise NaN. */
export function numberOf(term: Term | null | undefined): number {
  const value = term?.value && NUMERIC.test(xsdType(term)) ? Number(term.value) : Number.NaN;
  return Number.isFinite(value) ? value : Number.NaN;
}

export function prefixesOf(sparql: string): Prefixes {
  const declarations = sparql.matchAll(/\bPREFIX\s+([^\s:]*):\s*<([^<>\s]+)>/gi);
  return Object.fromEntries(Array.from(declarations, ([, name, iri]) => [name, iri]));
}

export function shorten(iri: string, prefixes: Prefixes): string {
  let shortest = iri;
  for (const [name, start] of Object.entries({ ...USUAL_PREFIXES, ...prefixes })) {
    const short = iri.startsWith(start) ? `${name}:${iri.slice(start.length)}` : iri;
    if (short.length < shortest.length) shortest = short;
  }
  return shortest;
}

export function textOf(term: Term, prefixes: Prefixes): string {
  if (term.components) return `<<( ${term.components.map((it) => componentText(it, prefixes)).join(" ")} )>>`;
  if (term.type === "uri") return shorten(term.value, prefixes);
  return term.type === "bnode" ? `_:${term.value}` : term.value;
}

function componentText(term: Term, prefixes: Prefixes): string {
  if (term.type !== "literal" || !Number.isNaN(numberOf(term))) return textOf(term, prefixes);
  const note = noteOf(term, prefixes);
  return `${JSON.stringify(term.value)}${note && !term["xml:lang"] ? "^^" : ""}${note}`;
}
