// Queries, as text.

import { tokensOf } from "@client/template";

/** Graphs that stand in place of a query's FROM and FROM NAMED, under the protocol's names. */
export type Dataset = { "default-graph-uri"?: string[]; "named-graph-uri"?: string[] };

export type Query = { sparql: string } & Dataset;

const FORMS = ["SELECT", "ASK", "CONSTRUCT", "DESCRIBE"];
const LONGEST_TITLE = 120;

/** The start of a query or an update, after its prologue and without comments, on one line. */
export function titleOf(sparql: string): string {
  const tokens = tokensOf(sparql);
  let first = 0;
  while (/^(PREFIX|BASE)$/.test(tokens[first]?.word ?? "")) first += tokens[first]?.word === "BASE" ? 2 : 3;
  const spaced = tokens
    .slice(first, first + LONGEST_TITLE)
    .map(({ text, start }, index, all) => (start > (all[index - 1]?.end ?? start) ? ` ${text}` : text));
  const title = spaced.join("");
  return title.length > LONGEST_TITLE ? `${title.slice(0, LONGEST_TITLE)}…` : title;
}

/** Such as SELECT. */
export function queryForm(sparql: string): string {
  return tokensOf(sparql).find(({ word }) => FORMS.includes(word))?.word ?? "";
}

export interface Order {
  /** Those of the result, which keep their places. */
  variables: string[];
  key: string;
  descending: boolean;
}

/** A query that has the rows of a SELECT in another order. */
export function orderedBy(sparql: string, { variables, key, descending }: Order): string {
  const tokens = tokensOf(sparql);
  const form = tokens.find(({ word }) => word === "SELECT")?.start;
  // A subquery cannot have a dataset, so its clauses move to the outer query. They end where the pattern begins.
  const from = tokens.find(({ word }) => word === "FROM");
  const pattern = from && tokens.find(({ word, start }) => start > from.start && ["WHERE", "{"].includes(word));
  const [start, end] = [from?.start ?? sparql.length, pattern?.start ?? sparql.length];
  const head = `${sparql.slice(0, form)}SELECT ?${variables.join(" ?")} ${sparql.slice(start, end)}`;
  const inner = sparql.slice(form, start) + sparql.slice(end);
  return `${head}{\n${inner}\n} ORDER BY ${descending ? "DESC" : "ASC"}(?${key})`;
}
