// The list of the definitions of every kind.

import { element, messageOf } from "../dom";
import { amount } from "../format";
import { hasStatus } from "../http";
import { badge, fault, note, redraw } from "../parts";
import { afterTyping, poll } from "../poll";
import { hrefOf } from "../routes";
import type { Page } from "../subscriptions/status";
import { type Kind, type Status, toneOf } from "./kind";
import { KINDS } from "./kinds/all";
import { list } from "./requests";

const MOST_OF_A_KIND = 50;
const PAUSE_MS = 2000;

function entryOf(kind: Kind, status: Status, current: string): HTMLElement {
  const href = hrefOf("definitions", { kind: kind.path, name: status.name });
  const about = status.error ? fault(status.error) : element("small", {}, kind.summary(status));
  const parts = [element("b", {}, status.name), badge(status.state, toneOf(status)), about];
  return element(
    "li",
    {},
    element("a", { href, className: "entry", ariaCurrent: href === current ? "true" : null }, ...parts),
  );
}

export class Catalog {
  readonly dom: HTMLElement;
  readonly #filter = element("input", {
    type: "search",
    placeholder: "Find a definition",
    ariaLabel: "Find a definition",
  });
  readonly #sections = new Map(KINDS.map((kind) => [kind, element("section", { ariaLabel: kind.title })]));
  #refreshes: (() => void)[] = [];

  constructor() {
    this.#filter.oninput = afterTyping(() => this.refresh());
    this.dom = element(
      "div",
      { className: "card catalog" },
      element("header", {}, this.#filter),
      ...this.#sections.values(),
    );
  }

  /** `current` is the address of the one that is open. */
  follow(current: string, left: AbortSignal): void {
    this.#refreshes = Array.from(this.#sections, ([kind, section]) => {
      const heading = (total = ""): HTMLElement => element("h3", {}, kind.title, element("small", {}, total));
      const show = ({ items, total }: Page<Status>): void => {
        const rest =
          total > items.length ? note(`And ${amount(total - items.length)} more. The search finds them.`) : "";
        redraw(
          section,
          heading(amount(total)),
          element("ul", {}, ...items.map((it) => entryOf(kind, it, current))),
          rest,
        );
      };
      const fail = (error: unknown): void => {
        redraw(section, heading(), note(hasStatus(error, 403) ? messageOf(error) : fault(messageOf(error))));
      };
      const read = (signal: AbortSignal) => list(kind, this.#filter.value.trim(), MOST_OF_A_KIND, signal);
      return poll(left, { read, show, fail, pause: PAUSE_MS });
    });
  }

  refresh(): void {
    for (const refresh of this.#refreshes) refresh();
  }

  clear(): void {
    this.#filter.value = "";
    for (const section of this.#sections.values()) section.replaceChildren();
  }
}
