// A table that has elements only for the lines in view.

import { Bag, type Line } from "./bag";
import { arrange, button, element } from "./dom";
import { noteOf, type Prefixes, type Term, textOf } from "./terms";

const LINE_HEIGHT = 28;
const FEWEST_IN_VIEW = 2;
const MOST_IN_VIEW = 14;
const BEYOND_VIEW = 4;
const LONGEST_TEXT = 2000;
const WIDEST_COLUMN_CH = 64;
/** A column that wants more may be squeezed down to this. */
const SQUEEZED_COLUMN_CH = 22;
const FRESH_MS = 1500;

export class Table {
  readonly bag = new Bag();
  readonly dom: HTMLElement;
  readonly #prefixes: Prefixes;
  readonly #headers: HTMLElement[];
  readonly #body = element("div", { className: "lines", role: "rowgroup" });
  #shown = new Map<Line, HTMLElement>();
  /** It only grows, so that the page does not jump as rows come and go. */
  #inView = FEWEST_IN_VIEW;
  /** In characters. They too only grow. */
  readonly #widths: number[];
  #scrolled = 0;
  #isDue = false;

  constructor(variables: string[], prefixes: Prefixes) {
    this.#prefixes = prefixes;
    this.#widths = variables.map((name) => name.length + 3);
    this.#headers = variables.map((name, column) => {
      const sort = button(`?${name}`, () => this.#sortBy(column));
      return element("div", { role: "columnheader" }, sort);
    });
    const head = element("div", { className: "line head", role: "row", ariaRowIndex: "1" }, ...this.#headers);
    this.dom = element("div", { className: "table", role: "table", ariaLabel: "Rows", tabIndex: 0 }, head, this.#body);
    this.dom.style.maxHeight = `${(MOST_IN_VIEW + 1) * LINE_HEIGHT}px`;
    this.dom.style.setProperty("--line", `${LINE_HEIGHT}px`);
    const follow = (): void => {
      this.#scrolled = this.dom.scrollTop;
      this.refresh();
    };
    this.dom.onscroll = follow;
    new ResizeObserver(follow).observe(this.dom);
  }

  /** Draws the bag at the next frame. */
  refresh(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#drawLines(performance.now());
      this.#drawColumns();
      if (this.bag.lingers || this.#body.querySelector(".entered")) this.refresh();
    });
  }

  #sortBy(column: number): void {
    const { order } = this.bag;
    this.bag.sort({ column, descending: order?.column === column && !order.descending });
    this.refresh();
  }

  #drawLines(now: number): void {
    this.bag.settle(now);
    const { lines } = this.bag;
    this.#inView = Math.min(Math.max(this.#inView, lines.length), MOST_IN_VIEW);
    const top = Math.min(Math.floor(this.#scrolled / LINE_HEIGHT), lines.length - this.#inView);
    const first = Math.max(top - BEYOND_VIEW, 0);
    const shown = new Map<Line, HTMLElement>();
    for (const line of lines.slice(first, top + this.#inView + BEYOND_VIEW)) {
      const dom = this.#shown.get(line) ?? this.#lineOf(line);
      dom.classList.toggle("entered", line.leftAt === undefined && now - line.enteredAt < FRESH_MS);
      dom.classList.toggle("left", line.leftAt !== undefined);
      dom.ariaRowIndex = String(first + shown.size + 2);
      shown.set(line, dom);
    }
    this.#shown = shown;
    arrange(this.#body, [...shown.values()]);
    this.#body.style.paddingTop = `${first * LINE_HEIGHT}px`;
    this.#body.style.height = `${Math.max(lines.length, this.#inView) * LINE_HEIGHT}px`;
    this.dom.ariaRowCount = String(lines.length + 1);
  }

  #drawColumns(): void {
    const { order } = this.bag;
    const least = this.#widths.map((width) => Math.min(width, SQUEEZED_COLUMN_CH) + 2);
    const tracks = this.#widths.map((width, column) => `minmax(${least[column]}ch, ${width + 2}fr)`);
    this.dom.style.setProperty("--columns", tracks.join(" ") || "1fr");
    this.dom.style.setProperty("--least-width", `${least.reduce((sum, width) => sum + width, 0)}ch`);
    for (const [column, header] of this.#headers.entries()) {
      header.ariaSort = order?.column !== column ? null : order.descending ? "descending" : "ascending";
    }
  }

  #lineOf(line: Line): HTMLElement {
    const cells = line.row.map((term, column) => this.#cellOf(term, !Number.isNaN(line.numbers[column])));
    for (const [column, { textContent }] of cells.entries()) {
      this.#widths[column] = Math.max(this.#widths[column] ?? 0, Math.min(textContent.length, WIDEST_COLUMN_CH));
    }
    return element("div", { className: "line", role: "row" }, ...cells);
  }

  #cellOf(term: Term | undefined, isNumber: boolean): HTMLElement {
    const cell = element("div", { role: "cell" });
    if (!term) return cell;
    const note = noteOf(term, this.#prefixes);
    cell.className = isNumber ? "numeric" : term.type === "literal" ? "" : "resource";
    cell.title = `${term.value.slice(0, LONGEST_TEXT)} ${note}`.trim();
    cell.append(
      element(
        "bdi",
        { dir: term["its:dir"] ?? (term.components ? "ltr" : "auto") },
        textOf(term, this.#prefixes).slice(0, LONGEST_TEXT),
      ),
    );
    if (note && !isNumber) cell.append(element("small", {}, note));
    return cell;
  }
}
