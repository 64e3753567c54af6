// What the screens of lists and statuses are built from.

import { element, showDialog, type Tone } from "./dom";
import { amount } from "./format";

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export type Content = Node | string;

/**
 * Makes `parent` look as if it had these children, and keeps each node that is the same. So what is drawn afresh every
 * second keeps its focus and selection. A kept node keeps its handlers, so those must depend on its attributes alone.
 */
export function redraw(parent: Node, ...children: Content[]): void {
  const wanted = children.map((child) => (typeof child === "string" ? new Text(child) : child));
  for (const [index, next] of wanted.entries()) {
    const shown = parent.childNodes[index];
    if (!shown) parent.appendChild(next);
    else if (!shown.cloneNode().isEqualNode(next.cloneNode())) shown.replaceWith(next);
    else redraw(shown, ...next.childNodes);
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

export function badge(text: string, tone: Tone): HTMLElement {
  return element("span", { className: `state ${tone}` }, text);
}

/** A card with a heading, after which `beside` stands. */
export function panel(title: string, beside: Content[], ...body: Content[]): HTMLElement {
  const header = element("header", {}, element("h2", {}, title), ...beside);
  return element("section", { className: "card panel", ariaLabel: title }, header, ...body);
}

export function note(...content: Content[]): HTMLElement {
  return element("p", { className: "note" }, ...content);
}

/** Text that tells of a fault. */
export function fault(text: string): HTMLElement {
  return element("span", { className: "fault" }, text);
}

export function link(text: Content, href: string, className = ""): HTMLAnchorElement {
  return element("a", { href, className }, text);
}

/** Names with their values. One without a value is left out. */
export function facts(all: Record<string, Content | number | null | undefined>): HTMLElement {
  const pairs = Object.entries(all).flatMap(([name, value]) => {
    if (value === null || value === undefined || value === "") return [];
    const shown = typeof value === "number" ? amount(value) : value;
    return element("div", {}, element("dt", {}, name), element("dd", {}, shown));
  });
  return element("dl", { className: "facts" }, ...pairs);
}

export interface Column<Item> {
  title: string;
  cell(item: Item): Content | Content[] | number;
  /** Figures are set flush right. */
  isFigure?: boolean;
}

/** Where there is little room, a table with several columns of text shows each row as a block. */
export function listing<Item>(label: string, columns: Column<Item>[], items: Item[]): HTMLElement {
  const className = ({ isFigure }: Column<Item>): string => (isFigure ? "figure" : "");
  const headings = columns.map((column) => element("th", { className: className(column) }, column.title));
  const rows = items.map((item) => {
    const cells = columns.map((column) => {
      const value = column.cell(item);
      const content = typeof value === "number" ? [amount(value)] : [value].flat();
      const cell = element("td", { className: className(column) }, ...content);
      cell.dataset.title = column.title;
      return cell;
    });
    return element("tr", {}, ...cells);
  });
  return element(
    "table",
    {
      className: columns.length > 3 || (columns.length === 3 && !columns[2]?.isFigure) ? "listing wide" : "listing",
      ariaLabel: label,
    },
    element("thead", {}, element("tr", {}, ...headings)),
    element("tbody", {}, ...rows),
  );
}

/** In the browser's zone. */
export function moment(time: string | null | undefined): HTMLElement | undefined {
  if (!time) return undefined;
  return element("time", { dateTime: time, title: time }, TIME.format(new Date(time)));
}

/** Asks before something that cannot be undone. The focus starts on Cancel. */
export function confirmed(question: string, verb: string, ...explanation: Content[]): Promise<boolean> {
  const buttons = [
    element("button", { className: "danger", value: verb }, verb),
    element("button", { autofocus: true }, "Cancel"),
  ];
  const form = element(
    "form",
    { method: "dialog", className: "question" },
    ...explanation,
    element("footer", {}, ...buttons),
  );
  const dialog = showDialog(question, form);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === verb)));
}
