// The cards of the workbench and the applications.

import { button, byId } from "../dom";
import { Card, type Source } from "./card";

export class ResultsPane {
  readonly dom = byId("results", HTMLElement);
  readonly #cards = new Map<string, AbortController>();

  constructor() {
    this.dom.tabIndex = -1;
  }

  /** The new card takes the place of the one with the same subject. Rejects if the broker refuses. */
  async show(source: Source): Promise<void> {
    const key = source.once ? "once" : JSON.stringify(source.subject);
    this.#cards.get(key)?.abort();
    const life = new AbortController();
    const card = new Card({ ...source, chart: true }, life.signal);
    const close = button("✕", () => life.abort(), "quiet");
    close.ariaLabel = close.title = "Close";
    card.actions.append(close);
    this.#cards.set(key, life);
    life.signal.onabort = () => {
      // The keyboard's place would be lost with the card.
      if (card.dom.contains(document.activeElement)) this.dom.focus();
      card.dom.remove();
      this.#cards.delete(key);
    };
    this.dom.prepend(card.dom);
    this.dom.scrollTop = 0;
    await card.start().catch((error) => {
      life.abort();
      throw error;
    });
  }

  clear(): void {
    for (const life of this.#cards.values()) life.abort();
  }
}
