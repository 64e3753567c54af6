// The frame around one result.

import { button, element, setText } from "./dom";
import type { Prefixes } from "./terms";

/** Where a result comes from. */
export interface Source {
  title: string;
  sparql: string;
  prefixes: Prefixes;
}

export class Card {
  readonly dom: HTMLElement;
  readonly summary = element("span", { className: "hint" });
  readonly actions = element("div", { className: "actions" });
  readonly #closed = new AbortController();
  readonly #state = element("span", { className: "state", role: "status" });

  constructor({ title, sparql }: Source) {
    const close = button("✕", () => this.close(), "quiet");
    close.ariaLabel = close.title = "Close";
    this.actions.append(close);
    const heading = element("h2", { title: sparql }, title);
    const header = element("header", {}, this.#state, heading, this.summary, this.actions);
    this.dom = element("section", { className: "card result", ariaLabel: title }, header);
  }

  get closed(): AbortSignal {
    return this.#closed.signal;
  }

  setState(text: string, tone: "good" | "waiting" | "bad" | "plain"): void {
    setText(this.#state, text);
    this.#state.className = `state ${tone}`;
  }

  close(): void {
    // The keyboard's place would be lost with the card.
    if (this.dom.contains(document.activeElement)) this.dom.parentElement?.focus();
    this.dom.remove();
    this.#closed.abort();
  }
}
