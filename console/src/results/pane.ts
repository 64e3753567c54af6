// The cards of the workbench and the applications. They come back after a reload, and go on after a login.

import { byId, closeButton } from "../dom";
import { sessionEvents } from "../session";
import { keep, recall } from "../store";
import { Card, type CardSettings } from "./card";

export class ResultsPane {
  readonly dom = byId("results", HTMLElement);
  /** The oldest is first. */
  readonly #cards = new Map<string, { card: Card; life: AbortController }>();

  constructor() {
    this.dom.tabIndex = -1;
    for (const settings of recall<CardSettings[]>("cards") ?? []) this.#add(settings).card.restart();
    sessionEvents.addEventListener("parting", () => {
      for (const { life } of this.#cards.values()) life.abort();
    });
    sessionEvents.addEventListener("change", () => {
      for (const { card } of this.#cards.values()) card.restart();
    });
  }

  /** Rejects if the broker refuses, and then leaves no card. */
  async show(settings: CardSettings): Promise<void> {
    const { card, life } = this.#add({ ...settings, chart: true });
    // On a narrow screen the results are below the editors. An error is shown up there, so a quick one is waited for.
    const reveal = (): void => card.dom.scrollIntoView({ block: "nearest" });
    const slow = setTimeout(reveal, 500);
    try {
      await card.start();
      reveal();
    } catch (error) {
      life.abort();
      throw error;
    } finally {
      clearTimeout(slow);
    }
  }

  /** The new card takes the place of the one with the same subject. All that are asked once share a place. */
  #add(settings: CardSettings): { card: Card; life: AbortController } {
    const key = settings.once ? "once" : JSON.stringify(settings.subject);
    this.#cards.get(key)?.life.abort();
    const life = new AbortController();
    const card = new Card(settings, life.signal);
    card.actions.append(closeButton(() => life.abort()));
    card.onChange = () => this.#keep();
    life.signal.onabort = () => {
      // The keyboard's place would be lost with the card.
      if (card.dom.contains(document.activeElement)) this.dom.focus();
      card.dom.remove();
      this.#cards.delete(key);
      this.#keep();
    };
    this.#cards.set(key, { card, life });
    this.#keep();
    this.dom.prepend(card.dom);
    return { card, life };
  }

  #keep(): void {
    const all = Array.from(this.#cards.values(), ({ card }) => card.settings);
    keep("cards", all);
  }
}
