// Rows of a description as a table, with the values of each property together.

import { element } from "../dom";
import { type Content, link, listing, note } from "../parts";
import { labelOf, termElement } from "../render";
import { hrefOf } from "../routes";
import type { Row, Term } from "../terms";

const LONGEST_TEXT = 5000;
const ORDER = new Intl.Collator("en", { numeric: true });

interface Group {
  term: Term;
  rows: Row[];
}

/** The rows by their term for `variable`, in the order of its text. Those without one are left out. */
function groupsOf(rows: Row[], variable: string): Group[] {
  const groups = Map.groupBy(rows, (row) => JSON.stringify(row[variable] ?? null));
  const bound = [...groups.values()].flatMap((group) => {
    const term = group[0]?.[variable];
    return term ? { term, rows: group } : [];
  });
  return bound.sort((one, other) => ORDER.compare(one.term.value, other.term.value));
}

/** A blank node has its own properties as `?key` and `?inner`. */
function valueElement({ term, rows }: Group, namesGraphs: boolean): HTMLElement {
  const graphs = (namesGraphs ? groupsOf(rows, "graph") : []).map(({ term: { value } }) =>
    element("small", { title: value }, `in ${labelOf(value)}`),
  );
  const inner = groupsOf(rows, "key").flatMap((key) =>
    groupsOf(key.rows, "inner").map(({ term }) =>
      element("li", {}, termElement(key.term), " ", termElement(term, {}, LONGEST_TEXT)),
    ),
  );
  if (inner.length === 0) return element("li", {}, termElement(term, {}, LONGEST_TEXT), ...graphs);
  const blank = element("span", { className: "blank", title: `_:${term.value}` }, "a blank node");
  return element("li", {}, blank, ...graphs, element("ul", {}, ...inner));
}

/** A graph that has all the rows is named once. */
export function triplesOf(title: string, [first, second]: [string, string], rows: Row[]): Content[] {
  const only = groupsOf(rows, "graph").find((group) => group.rows.length === rows.length)?.term.value;
  const values = (group: Group) => groupsOf(group.rows, second).map((value) => valueElement(value, !only));
  const columns = [
    { title: first, cell: ({ term }: Group) => termElement(term) },
    { title: second, cell: (group: Group) => element("ul", {}, ...values(group)) },
  ];
  const place = only
    ? note(element("span", {}, "In the graph ", link(labelOf(only), hrefOf("data", { graph: only }))))
    : "";
  return [place, listing(title, columns, groupsOf(rows, first))];
}
