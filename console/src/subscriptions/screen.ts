// The screen of the subscriptions that the broker is running.

import { button, element, report } from "../dom";
import { amount, count, duration, Rate } from "../format";
import { badge, type Column, type Content, fault, link, listing, note, redraw } from "../parts";
import { afterTyping, poll } from "../poll";
import { type Screen, setParameters } from "../routes";
import { titleOf } from "../sparql";
import { definitionHref, listSubscriptions, type Page, queryHref, type SubscriptionStatus, stateOf } from "./status";
import { streamsOf } from "./streams";

const PAGE = 100;

type Listed = SubscriptionStatus & { rate: number | undefined };

function nameOf(status: Listed): Content[] {
  const [{ id, alias, query }, href] = [status, definitionHref(status)];
  const opener = link(titleOf(query), queryHref(status), "query");
  opener.title = "Open in the workbench";
  return [element("b", {}, href ? link(id, href) : (alias ?? id)), element("small", {}, alias ? id : ""), opener];
}

function conditionOf(status: Listed): Content[] {
  const { trouble, strategy, reason } = status;
  if (trouble) return [badge(stateOf(status), "bad"), fault(trouble)];
  return [badge(strategy, strategy === "incremental" ? "good" : "waiting"), element("small", {}, reason ?? "")];
}

const COLUMNS: Column<Listed>[] = [
  { title: "Subscription", cell: nameOf },
  { title: "State", cell: conditionOf },
  { title: "Rate", isFigure: true, cell: ({ rate }) => (rate === undefined ? "–" : `${amount(rate)}/s`) },
  { title: "Lag", isFigure: true, cell: ({ lagSeconds }) => (lagSeconds === null ? "–" : duration(lagSeconds * 1000)) },
  { title: "Sequence", isFigure: true, cell: ({ sequence }) => sequence ?? "–" },
  { title: "Streams", cell: ({ id }) => streamsOf(id) },
];

function summaryOf({ items, total }: Page<SubscriptionStatus>): string {
  const troubled = items.filter(({ trouble }) => trouble).length;
  const isCut = items.length < total;
  const all = `${isCut ? `${amount(items.length)} shown of ` : ""}${count(total, "subscription")}`;
  return troubled ? `${all}, ${isCut && troubled === items.length ? "at least " : ""}${troubled} in trouble` : all;
}

export function subscriptionsScreen(): Screen {
  const label = "Filter by name or query";
  const filter = element("input", { type: "search", placeholder: label, ariaLabel: label });
  const [outcome, list] = [element("output", { ariaLive: "off" }), element("div", { className: "card" })];
  const more = button("Show more", () => {
    limit *= 2;
    refresh();
  });
  const toolbar = element("div", { className: "toolbar" }, element("h2", {}, "Subscriptions"), outcome, filter);
  let [limit, rates, refresh] = [PAGE, new Map<string, Rate>(), (): void => {}];

  const clear = (cause: unknown): void => {
    list.hidden = more.hidden = true;
    list.replaceChildren();
    report(outcome, cause);
  };
  const draw = (page: Page<SubscriptionStatus>): void => {
    rates = new Map(page.items.map(({ id }) => [id, rates.get(id) ?? new Rate()]));
    const listed = page.items.map((status) => ({ ...status, rate: rates.get(status.id)?.read(status.sequence ?? 0) }));
    const none = filter.value ? "None matches the filter." : "There are none that you may see.";
    redraw(list, listed.length > 0 ? listing("Subscriptions", COLUMNS, listed) : note(none));
    [list.hidden, more.hidden] = [false, page.items.length >= page.total];
    report(outcome, summaryOf(page));
  };
  const search = afterTyping(() => refresh());
  filter.oninput = () => {
    setParameters({ filter: filter.value || undefined });
    limit = PAGE;
    search();
  };

  return {
    name: "subscriptions",
    link: { title: "Subscriptions" },
    panes: [element("div", { id: "subscriptions", className: "pane" }, toolbar, list, more)],
    show: (parameters, left) => {
      filter.value = parameters.get("filter") ?? "";
      clear("");
      const read = (signal: AbortSignal) => listSubscriptions({ limit, search: filter.value || undefined }, signal);
      refresh = poll(left, { read, show: draw, fail: clear });
    },
  };
}
