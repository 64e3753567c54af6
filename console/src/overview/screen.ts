// The screen of how the broker is doing: trouble, rates and memory.

import { element, messageOf, report } from "../dom";
import { amount, bytes, duration } from "../format";
import { hasStatus } from "../http";
import { type Content, facts, fault, listing, note, panel, redraw } from "../parts";
import { poll } from "../poll";
import type { Screen } from "../routes";
import { Metrics, type Sample } from "./metrics";
import { type History, SPAN_MS, tilesOf } from "./tiles";
import { troublePanel } from "./trouble";

/** The share of the limit from which the meter warns. */
const HIGH_SHARE = 0.8;

function memoryOf(metrics: Metrics): Content[] {
  const [value, max] = [metrics.value("resident_memory_bytes"), metrics.value("memory_limit_bytes")];
  const meter = element("meter", { max, value, high: max * HIGH_SHARE, optimum: 0, ariaLabel: "Memory in use" });
  const share = `${bytes(value)} of ${bytes(max)}`;
  return [
    note(
      meter,
      value < max ? `${share}, at which large work is refused` : fault(`${share}, so large work is being refused`),
    ),
    facts({
      Quads: metrics.value("quads"),
      "Rows held by views": metrics.value("view_rows"),
      Feeds: bytes(metrics.value("feed_bytes")),
    }),
  ];
}

function workOf(metrics: Metrics): HTMLElement {
  return facts({
    Connections: metrics.value("connections"),
    Subscriptions: metrics.value("subscriptions"),
    "Distinct queries": metrics.value("views"),
    "Alerts firing": metrics.value("alerts_firing"),
    "Updates waiting": metrics.value("waiting_updates"),
    "Pushes behind by": metrics.value("push_backlog"),
    "Slowest reader's lag": duration(metrics.value("subscriber_lag_seconds") * 1000),
    "Failed checkpoints": metrics.value("checkpoint_failures_total")
      ? fault(amount(metrics.value("checkpoint_failures_total")))
      : null,
    "In its cluster": metrics.samples("cluster_writer").map(({ value }) => (value ? "the leader" : "a follower"))[0],
  });
}

function refusalsOf(metrics: Metrics): HTMLElement {
  const all = metrics.samples("refusals_total").filter(({ value }) => value > 0);
  const columns = [
    { title: "Reason", cell: ({ labels }: Sample) => `${labels.status} ${labels.reason}` },
    { title: "Count", isFigure: true, cell: ({ value }: Sample) => value },
  ];
  return all.length > 0
    ? listing(
        "Refusals",
        columns,
        all.sort((one, other) => other.value - one.value),
      )
    : note("None.");
}

export function overviewScreen(): Screen {
  const [trouble, outcome] = [element("div", { className: "stack" }), element("output")];
  const [tiles, levels] = [element("div", { className: "tiles" }), element("div", { className: "levels" })];
  const toolbar = element("div", { className: "toolbar" }, element("h2", {}, "Overview"));
  let history: History = [];

  const record = (metrics: Metrics | undefined): void => {
    const first = history.findIndex((it) => it && it.time > performance.now() - SPAN_MS);
    history = [...(first < 0 ? [] : history.slice(first)), metrics];
    redraw(tiles, ...(history.some(Boolean) ? tilesOf(history) : []));
  };
  const show = (metrics: Metrics): void => {
    record(metrics);
    report(outcome, "");
    const refusals = panel("Refusals since the start", [], refusalsOf(metrics));
    redraw(levels, panel("Memory in use", [], ...memoryOf(metrics)), panel("Work", [], workOf(metrics)), refusals);
  };
  const fail = (error: unknown): void => {
    record(undefined);
    levels.replaceChildren();
    report(outcome, hasStatus(error, 403) ? `Rates and memory are not shown: ${messageOf(error)}` : error);
  };

  return {
    name: "overview",
    link: { title: "Overview" },
    panes: [element("div", { id: "overview", className: "pane" }, toolbar, trouble, outcome, tiles, levels)],
    show: (_, left) => {
      trouble.replaceChildren(troublePanel(left));
      poll(left, { read: Metrics.read, show, fail });
    },
    forget: () => {
      history = [];
      for (const part of [trouble, tiles, levels]) part.replaceChildren();
    },
  };
}
