// From a JavaScript value to one SPARQL term. No value can end its term early.

import type * as RDF from "@rdfjs/types";
import { XSD } from "./terms.js";

export type Bindable = string | number | bigint | boolean | Date | RDF.Term;

const ABSOLUTE_IRI = /^[A-Za-z][A-Za-z0-9+.-]*:[^\0- <>"{}|^`\\\p{Cs}]*$/u;
const LANGUAGE = /^[A-Za-z]+(-[A-Za-z0-9]+)*(--(ltr|rtl))?$/;

export function encode(value: Bindable): string {
  if (typeof value === "string") return quoted(value);
  if (typeof value === "boolean" || typeof value === "bigint" || Number.isSafeInteger(value)) return String(value);
  if (typeof value === "number") return `"${String(value).replace("Infinity", "INF")}"^^<${XSD}double>`;
  if (value instanceof Date) return `"${dateTime(value)}"^^<${XSD}dateTime>`;
  switch (value?.termType) {
    case "NamedNode":
      return absolute(value.value);
    case "Literal":
      return literal(value);
    case "Quad":
      return `<<( ${[value.subject, value.predicate, value.object].map(encode).join(" ")} )>>`;
    case "BlankNode":
      throw new TypeError("SPARQL cannot name a blank node; in a pattern it would match anything");
    default:
      throw new TypeError(`there is no RDF term for ${value ? Object.prototype.toString.call(value) : value}`);
  }
}

/** XSD has no plus sign before a year, and no zeros before one of four digits. */
function dateTime(value: Date): string {
  return value
    .toISOString()
    .replace(/^\+?(-?)0*(?=\d{4})/, "$1")
    .replace(/\.?0*Z$/, "Z");
}

function literal({ value, language, direction, datatype }: RDF.Literal): string {
  if (!language) return `${quoted(value)}^^${absolute(datatype.value)}`;
  const tag = direction ? `${language}--${direction}` : String(language);
  if (!LANGUAGE.test(tag)) throw new TypeError(`${JSON.stringify(tag)} is not a language tag`);
  return `${quoted(value)}@${tag}`;
}

/** Every escape that JSON writes is one of SPARQL's too. A term that came from JSON may have anything for its text. */
function quoted(text: unknown): string {
  if (typeof text !== "string" || /\p{Cs}/u.test(text)) throw new TypeError("the value is not well-formed text");
  return JSON.stringify(text);
}

function absolute(iri: unknown): string {
  if (typeof iri === "string" && ABSOLUTE_IRI.test(iri)) return `<${iri}>`;
  throw new TypeError(`${JSON.stringify(iri)?.slice(0, 200)} is not an absolute IRI; percent-encode what goes in one`);
}
