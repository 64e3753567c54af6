// A whole result as text, for the clipboard and for files.

import { numberOf, type Row, type Term, textOf } from "../terms";

export interface Format {
  name: string;
  extension: string;
  type: string;
  write(variables: string[], rows: Row[]): string;
}

/** A spreadsheet runs a cell that begins so, even in quotes. Some also know the wide forms of these signs. */
const FORMULA = /^([\t\r\n]|\s*[=+\-@＝＋－＠])/;

function cellOf(term: Term | null | undefined): string {
  if (!term || term.type === "uri") return term?.value ?? "";
  const text = textOf(term, {});
  return FORMULA.test(text) && Number.isNaN(numberOf(term)) ? `'${text}` : text;
}

function delimited(variables: string[], rows: Row[], separator: string): string {
  const quoted = (text: string): string => (/["\t\r\n,;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const lines = [variables, ...rows.map((row) => variables.map((name) => cellOf(row[name])))];
  return lines.map((cells) => `${cells.map(quoted).join(separator)}\r\n`).join("");
}

/** What a spreadsheet pastes as a table. */
export function tabSeparated(variables: string[], rows: Row[]): string {
  return delimited(variables, rows, "\t");
}

function jsonOf({ components, ...term }: Term): object {
  const [subject, predicate, object] = components?.map(jsonOf) ?? [];
  return components ? { ...term, value: { subject, predicate, object } } : term;
}

function nTriplesOf(term: Term): string {
  if (term.components) return `<<( ${term.components.map(nTriplesOf).join(" ")} )>>`;
  if (term.type !== "literal") return term.type === "uri" ? `<${term.value}>` : `_:${term.value}`;
  const tag = [term["xml:lang"], term["its:dir"]].filter(Boolean).join("--");
  return JSON.stringify(term.value) + (tag ? `@${tag}` : term.datatype ? `^^<${term.datatype}>` : "");
}

const CSV: Format = {
  name: "CSV",
  extension: "csv",
  type: "text/csv",
  // Without a byte order mark, Excel does not read UTF-8.
  write: (variables, rows) => `\ufeff${delimited(variables, rows, ",")}`,
};

const SPARQL_JSON: Format = {
  name: "JSON",
  extension: "json",
  type: "application/sparql-results+json",
  write: (vars, rows) => {
    const bound = (row: Row) => Object.entries(row).flatMap(([name, term]) => (term ? [[name, jsonOf(term)]] : []));
    return JSON.stringify({ head: { vars }, results: { bindings: rows.map((row) => Object.fromEntries(bound(row))) } });
  },
};

const N_TRIPLES: Format = {
  name: "N-Triples",
  extension: "nt",
  type: "application/n-triples",
  write: (variables, rows) => {
    const terms = (row: Row): Term[] => variables.flatMap((name) => row[name] ?? []);
    return rows.map((row) => `${terms(row).map(nTriplesOf).join(" ")} .\n`).join("");
  },
};

export function formatsFor(isGraph: boolean): Format[] {
  return isGraph ? [CSV, SPARQL_JSON, N_TRIPLES] : [CSV, SPARQL_JSON];
}
