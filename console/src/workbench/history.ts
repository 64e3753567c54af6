// The queries and updates that were last used in this browser.

import { button, element, showDialog } from "../dom";
import { sparqlNodes } from "../render";
import { type Query, titleOf } from "../sparql";
import { keep, recall } from "../store";

const MOST_ENTRIES = 50;
/** The browser gives an origin about 5 MB for all that it keeps. */
const LONGEST_TEXT = 20_000;
const TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

interface Entry {
  query: Query;
  time: number;
}

export class History {
  readonly #name: string;

  constructor(readonly kind: string) {
    this.#name = `history of ${kind}`;
  }

  add(query: Query): void {
    if (!query.sparql.trim() || query.sparql.length > LONGEST_TEXT) return;
    const others = this.#entries().filter((entry) => JSON.stringify(entry.query) !== JSON.stringify(query));
    keep(this.#name, [{ query, time: Date.now() }, ...others].slice(0, MOST_ENTRIES), "localStorage");
  }

  clear(): void {
    keep(this.#name, undefined, "localStorage");
  }

  show(onChoice: (query: Query) => void): void {
    const items = this.#entries().map(({ query, time }) => {
      const choice = button("", () => {
        dialog.close();
        onChoice(query);
      });
      choice.title = query.sparql;
      choice.append(
        element("code", {}, ...sparqlNodes(titleOf(query.sparql))),
        element("small", {}, TIME.format(time)),
      );
      return element("li", {}, choice);
    });
    const list = element("ul", { className: "history" }, ...items);
    const search = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter", autofocus: true });
    search.oninput = () => {
      const wanted = search.value.toLowerCase();
      for (const item of items) item.hidden = !item.querySelector("button")?.title.toLowerCase().includes(wanted);
    };
    const clear = button("Clear", () => {
      this.clear();
      list.replaceChildren();
    });
    const dialog = showDialog(`History of ${this.kind}`, element("div", { className: "filter" }, search, clear), list);
  }

  /** They are read each time, since other tabs add to them. */
  #entries(): Entry[] {
    return recall(this.#name, "localStorage") ?? [];
  }
}
