// A table that has elements only for the lines in view.

import { arrange, button, element } from "../dom";
import { termElement } from "../render";
import type { Order } from "../sparql";
import type { Prefixes, Row, Rows } from "../terms";
import { showRow } from "./detail";
import { tabSeparated } from "./export";
import { type Line, nextLines } from "./lines";

const LINE_HEIGHT = 28;
const FEWEST_IN_VIEW = 2;
const MOST_IN_VIEW = 14;
const BEYOND_VIEW = 4;
const LONGEST_TEXT = 300;
const WIDEST_COLUMN_CH = 64;
/** A column that wants more may be squeezed down to this. */
const SQUEEZED_COLUMN_CH = 26;
const FRESH_MS = 1500;
const WHOLE_ROW = "Show the whole row";

export interface TableOptions {
  prefixes?: Prefixes;
  /** What the rows are sorted by, if a heading was chosen. */
  order?: Order;
  /** With it, headings are buttons. Each goes from ascending to descending to no order. */
  onSort?: (order: Order | undefined) => void;
}

export class Table {
  readonly dom: HTMLElement;
  #rows: Rows<Row>;
  #lines: Line[];
  /** The rows that `#lines` stand for. */
  #drawn: Rows<Row>;
  readonly #prefixes: Prefixes;
  readonly #headings: HTMLElement[];
  readonly #body = element("div", { className: "lines", role: "rowgroup" });
  #shown = new Map<Line, HTMLElement>();
  /** It only grows, so that the page does not jump as rows come and go. */
  #inView = FEWEST_IN_VIEW;
  /** In characters. They too only grow. */
  readonly #widths: number[];
  #scrolled = 0;
  #isDue = false;

  constructor(rows: Rows<Row>, options: TableOptions = {}) {
    this.#rows = this.#drawn = rows;
    this.#lines = rows.map((row) => ({ row, enteredAt: Number.NEGATIVE_INFINITY }));
    this.#prefixes = options.prefixes ?? {};
    this.#widths = rows.variables.map((name) => name.length + 3);
    this.#headings = rows.variables.map((variable) => headingOf(variable, rows.variables, options));
    const head = element("div", { className: "line head", role: "row", ariaRowIndex: "1" }, ...this.#headings);
    this.dom = element("div", { className: "table", role: "table", ariaLabel: "Rows", tabIndex: 0 }, head, this.#body);
    this.dom.style.maxHeight = `${(MOST_IN_VIEW + 1) * LINE_HEIGHT}px`;
    this.dom.style.setProperty("--line", `${LINE_HEIGHT}px`);
    const follow = (): void => {
      this.#scrolled = this.dom.scrollTop;
      this.#refresh();
    };
    this.dom.onscroll = follow;
    this.dom.oncopy = (event) => this.#copy(event);
    this.dom.onkeydown = (event) => {
      if (event.key !== "a" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      getSelection()?.selectAllChildren(this.dom);
    };
    new ResizeObserver(follow).observe(this.dom);
    this.#draw();
  }

  get rows(): Rows<Row> {
    return this.#rows;
  }

  /** Takes the place of another table, and its focus. */
  replace(old: Table): void {
    const focused = old.#headings.findIndex((heading) => heading.contains(document.activeElement));
    const { scrollLeft } = old.dom;
    old.dom.replaceWith(this.dom);
    this.dom.scrollLeft = scrollLeft;
    this.#headings[focused]?.querySelector("button")?.focus();
  }

  /** Shows the next state of the same result, at the next frame. */
  show(rows: Rows<Row>): void {
    this.#rows = rows;
    this.#refresh();
  }

  /** Left to itself, the browser would copy what is in the page: a few rows, cut short, with a cell to a line. */
  #copy(event: ClipboardEvent): void {
    const selection = getSelection();
    if (!selection?.rangeCount) return;
    const within = selection.getRangeAt(0).commonAncestorContainer;
    if ((within instanceof Element ? within : within.parentElement)?.closest("[role=cell]")) return;
    const marked = [...this.#shown].filter(([line, dom]) => !line.leftAt && selection.containsNode(dom, true));
    const rows = selection.anchorNode === this.dom ? this.#rows : marked.map(([{ row }]) => row);
    event.clipboardData?.setData("text/plain", tabSeparated(this.#rows.variables, rows));
    event.preventDefault();
  }

  #refresh(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#draw();
    });
  }

  #draw(): void {
    const now = performance.now();
    const lingers = (): boolean => this.#lines.length > this.#drawn.length;
    if (this.#drawn !== this.#rows || lingers()) this.#lines = nextLines(this.#lines, this.#rows, now);
    this.#drawn = this.#rows;
    this.#drawLines(now);
    this.#drawColumns();
    if (lingers() || this.#body.querySelector(".entered")) this.#refresh();
  }

  #drawLines(now: number): void {
    const lines = this.#lines;
    this.#inView = Math.min(Math.max(this.#inView, lines.length), MOST_IN_VIEW);
    const top = Math.min(Math.floor(this.#scrolled / LINE_HEIGHT), lines.length - this.#inView);
    const first = Math.max(top - BEYOND_VIEW, 0);
    const shown = new Map<Line, HTMLElement>();
    for (const line of lines.slice(first, top + this.#inView + BEYOND_VIEW)) {
      const dom = this.#shown.get(line) ?? this.#lineOf(line.row);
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
    const least = this.#widths.map((width) => Math.min(width, SQUEEZED_COLUMN_CH) + 2);
    const tracks = this.#widths.map((width, column) => `minmax(${least[column]}ch, ${width + 2}fr)`);
    this.dom.style.setProperty("--columns", tracks.join(" ") || "1fr");
    this.dom.style.setProperty("--least-width", `${least.reduce((sum, width) => sum + width, 0)}ch`);
  }

  #lineOf(row: Row): HTMLElement {
    const { variables } = this.#rows;
    const expand = (): void => showRow(variables, row, this.#prefixes);
    const cells = variables.map((name, column) => {
      const term = row[name];
      const cell = element("div", { role: "cell" }, term ? termElement(term, this.#prefixes, LONGEST_TEXT) : "");
      this.#widths[column] = Math.max(this.#widths[column] ?? 0, Math.min(cell.textContent.length, WIDEST_COLUMN_CH));
      cell.onclick = ({ target }) => {
        const isCut = cell.scrollWidth > cell.clientWidth;
        if (isCut && !(target as Element).closest("a, button") && getSelection()?.isCollapsed) expand();
      };
      return cell;
    });
    cells[0]?.prepend(Object.assign(button("", expand, "expand"), { ariaLabel: WHOLE_ROW, title: WHOLE_ROW }));
    return element("div", { className: "line", role: "row" }, ...cells);
  }
}

function headingOf(key: string, variables: string[], { order, onSort }: TableOptions): HTMLElement {
  const mine = order?.key === key ? order : undefined;
  const next = mine?.descending ? undefined : { variables, key, descending: mine !== undefined };
  const ariaSort = mine ? (mine.descending ? "descending" : "ascending") : null;
  const name = `?${key}`;
  return element("div", { role: "columnheader", ariaSort }, onSort ? button(name, () => onSort(next)) : name);
}
