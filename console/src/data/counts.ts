// The graphs, and the classes and properties of one of them, with the largest first.

import { bind } from "@client/template";
import { element, report } from "../dom";
import { select, sparqlCall } from "../http";
import { type Content, listing, note, panel, redraw } from "../parts";
import { afterTyping, poll } from "../poll";
import type { Dataset } from "../sparql";
import type { Term } from "../terms";

const MOST_SHOWN = 200;
const PAUSE_MS = 3000;

export interface Count {
  /** It is `null` for the default graph. */
  key: Term | null;
  count: number;
}

/** The solutions of `pattern` for each `?key` that has the text `wanted`, in any case. */
export async function countBy(
  pattern: string,
  wanted: string,
  dataset: Dataset,
  signal: AbortSignal,
): Promise<Count[]> {
  const sparql = `SELECT ?key ?count {
    { SELECT ?key (COUNT(*) AS ?count) { ${pattern} } GROUP BY ?key }
    FILTER(?wanted = "" || CONTAINS(LCASE(STR(?key)), LCASE(?wanted)))
  } ORDER BY DESC(?count) ?key LIMIT ${MOST_SHOWN + 1}`;
  const rows = await select({ ...sparqlCall("query", bind(sparql, { wanted }), dataset), signal });
  return rows.map(({ key = null, count }) => ({ key, count: Number(count?.value) }));
}

export async function countGraphs(wanted: string, signal: AbortSignal): Promise<Count[]> {
  const [named, [own]] = await Promise.all([
    countBy("GRAPH ?key { ?s ?p ?o }", wanted, {}, signal),
    select({ ...sparqlCall("query", "SELECT (COUNT(*) AS ?count) { ?s ?p ?o }"), signal }),
  ]);
  return wanted ? named : [{ key: null, count: Number(own?.count?.value) }, ...named];
}

export interface Counted {
  read(wanted: string, signal: AbortSignal): Promise<Count[]>;
  name(key: Term | null): Content | Content[];
}

/** A card of counts, with a filter. */
export class Counts {
  readonly dom: HTMLElement;
  readonly #titles: [string, string];
  readonly #filter = element("input", { type: "search", placeholder: "Filter" });
  readonly #body = element("div", { className: "scrolling" });
  readonly #outcome = element("output");

  /** `titles` are those of the two columns. */
  constructor(title: string, titles: [string, string]) {
    this.#titles = titles;
    this.#filter.ariaLabel = `Filter the ${title.toLowerCase()}`;
    this.dom = panel(title, [this.#filter], this.#outcome, this.#body);
  }

  /** Returns the function that counts again at once. */
  follow({ read, name }: Counted, left: AbortSignal): () => void {
    const columns = [
      { title: this.#titles[0], cell: ({ key }: Count) => name(key) },
      { title: this.#titles[1], cell: ({ count }: Count) => count, isFigure: true },
    ];
    const show = (counts: Count[]): void => {
      const rest = counts.length > MOST_SHOWN ? note("There are more. The filter searches them all.") : "";
      const table = listing(this.dom.ariaLabel ?? "", columns, counts.slice(0, MOST_SHOWN));
      redraw(this.#body, counts.length > 0 ? table : note(this.#filter.value ? "None matches." : "None."), rest);
      report(this.#outcome, "");
    };
    const fail = (error: unknown): void => {
      this.#body.replaceChildren();
      report(this.#outcome, error);
    };
    const refresh = poll(left, {
      read: (signal) => read(this.#filter.value.trim(), signal),
      show,
      fail,
      pause: PAUSE_MS,
    });
    this.#filter.oninput = afterTyping(refresh);
    return refresh;
  }

  clear(): void {
    this.#filter.value = "";
    this.#body.replaceChildren();
    report(this.#outcome, "");
  }
}
