// From a term in SPARQL JSON to a JavaScript value: https://www.w3.org/TR/sparql12-results-json/

import type * as RDF from "@rdfjs/types";
import { blankNode, iri, langString, literal, triple, XSD } from "./terms.js";

export type Value = string | number | bigint | boolean | Date | { subject: Value; predicate: Value; object: Value };

export type JsonTerm =
  | { type: "uri" | "bnode"; value: string }
  | { type: "literal"; value: string; datatype?: string; "xml:lang"?: string; "its:dir"?: "ltr" | "rtl" }
  | { type: "triple"; value: { subject: JsonTerm; predicate: JsonTerm; object: JsonTerm } };

const INTEGERS =
  "integer long int short byte unsignedLong unsignedInt unsignedShort unsignedByte " +
  "positiveInteger negativeInteger nonPositiveInteger nonNegativeInteger";

function integer(text: string): number | bigint {
  return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
}

/** `Date` would take 30 February for a day in March. */
function instant(text: string): Date | string {
  const [time, day] = [new Date(text), new Date(text.slice(0, 10))];
  return Number.isNaN(time.getTime()) || day.getUTCDate() !== Number(text.slice(8, 10)) ? text : time;
}

// JavaScript's parsers take more than XSD does, such as 0x10, so each has the pattern of its type.
const PARSERS: [string, RegExp, (text: string) => Value][] = [
  [INTEGERS, /^[+-]?\d+$/, integer],
  ["decimal", /^[+-]?(\d+(\.\d*)?|\.\d+)$/, Number],
  [
    "double float",
    /^([+-]?((\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|INF)|NaN)$/,
    (it) => Number(it.replace("INF", "Infinity")),
  ],
  ["boolean", /^(true|false|1|0)$/, (it) => it === "true" || it === "1"],
  // A time without a zone names no instant.
  ["dateTime dateTimeStamp", /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/, instant],
];

const BY_DATATYPE = new Map(
  PARSERS.flatMap(([names, pattern, parse]) => names.split(" ").map((name) => [XSD + name, { pattern, parse }])),
);

/** What JavaScript has no type for is its text. */
export function toNative(term: JsonTerm): Value {
  if (term.type === "triple") {
    const { subject, predicate, object } = term.value;
    return { subject: toNative(subject), predicate: toNative(predicate), object: toNative(object) };
  }
  if (term.type === "bnode") return `_:${term.value}`;
  const parser = "datatype" in term ? BY_DATATYPE.get(term.datatype ?? "") : undefined;
  return parser?.pattern.test(term.value) ? parser.parse(term.value) : term.value;
}

export function toTerm(term: JsonTerm): RDF.Term {
  switch (term.type) {
    case "uri":
      return iri(term.value);
    case "bnode":
      return blankNode(term.value);
    case "triple":
      return triple(toTerm(term.value.subject), toTerm(term.value.predicate), toTerm(term.value.object));
    case "literal":
      return term["xml:lang"]
        ? langString(term.value, term["xml:lang"], term["its:dir"])
        : literal(term.value, term.datatype);
  }
}
