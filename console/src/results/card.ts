// One result in its frame: live or asked once, with its state, its table and its chart.

import { isSilent } from "../connection";
import { button, element, report, setState, setText, type Tone } from "../dom";
import { amount, count, duration, Rate } from "../format";
import { type Call, jsonCall, select, sparqlCall } from "../http";
import { orderedBy } from "../sparql";
import type { Prefixes, Row, Rows } from "../terms";
import { type Subject, watch } from "../watch";
import { Chart } from "./chart";
import { type Order, Table } from "./table";

const SAMPLE_EVERY_MS = 250;

/** Where a result comes from, and how it is shown. It is plain data, so it can be kept. */
export interface Source {
  title: string;
  subject: Subject;
  prefixes?: Prefixes;
  /** Asks once instead of subscribing. */
  once?: boolean;
  /** Draws the numbers of a live result over time. */
  chart?: boolean;
}

function callOf(subject: Subject): Call {
  if ("name" in subject) return { path: `subscriptions/${encodeURIComponent(subject.name)}/results` };
  if ("jsap" in subject) {
    const path = ["jsap", subject.jsap, "queries", subject.id].map(encodeURIComponent).join("/");
    return jsonCall(path, { bindings: subject.bindings });
  }
  const { sparql, ...dataset } = subject;
  return sparqlCall("query", sparql, dataset);
}

export class Card {
  readonly dom: HTMLElement;
  readonly actions = element("div", { className: "actions" });
  readonly #source: Source;
  readonly #closed: AbortSignal;
  readonly #state = element("span", { role: "status" });
  readonly #summary = element("span", { className: "hint" });
  readonly #problem = element("output");
  readonly #toggle = button("", () => (this.#running ? this.stop() : this.start().catch(() => {})));
  readonly #rate = new Rate();
  #running: AbortController | undefined;
  #rows: Rows<Row> | undefined;
  #table: Table | undefined;
  #chart: Chart | undefined;
  /** The heading that was chosen, and the query that has the broker sort by it. */
  #sorted: { order: Order; subject: Subject } | undefined;
  #trouble: Error | null = null;
  #changes = 0;

  /** It does nothing until `start`, and nothing more after `closed`. */
  constructor(source: Source, closed: AbortSignal) {
    this.#source = source;
    this.#closed = closed;
    const { title, subject } = source;
    const heading = element("h2", { title: "sparql" in subject ? subject.sparql : title }, title);
    this.actions.append(this.#toggle);
    const header = element("header", {}, this.#state, heading, this.#summary, this.actions);
    this.dom = element("section", { className: "card result", ariaLabel: title }, header, this.#problem);
    this.stop();
    const sampling = source.once ? undefined : setInterval(() => this.#sample(), SAMPLE_EVERY_MS);
    closed.addEventListener("abort", () => {
      clearInterval(sampling);
      this.#chart?.destroy();
    });
  }

  /** Resolves with the first rows, or when it is stopped. Rejects with a failure before that, which the card shows too. */
  start(): Promise<void> {
    this.#running?.abort();
    this.#running = new AbortController();
    const signal = AbortSignal.any([this.#running.signal, this.#closed]);
    const subject = this.#sorted?.subject ?? this.#source.subject;
    setState(this.#state, this.#source.once ? "Running" : "Subscribing", "waiting");
    setText(this.#toggle, "Stop");
    report(this.#problem, "");
    this.#isCurrent = false;
    return new Promise((resolve, reject) => {
      const work = this.#source.once ? this.#ask(subject, signal) : this.#follow(subject, signal, resolve);
      work.then(resolve, (error) => {
        if (signal.aborted) return resolve();
        this.#rest(this.#source.once ? "Failed" : "Ended", "bad");
        report(this.#problem, error);
        reject(error);
      });
    });
  }

  #isCurrent = false;

  stop(): void {
    this.#rest("Stopped", "plain");
  }

  #rest(state: string, tone: Tone): void {
    this.#running?.abort();
    this.#running = undefined;
    this.#isCurrent = false;
    setState(this.#state, state, tone);
    setText(this.#toggle, this.#source.once ? "Run again" : "Resume");
  }

  async #ask(subject: Subject, signal: AbortSignal): Promise<void> {
    const started = performance.now();
    const rows = await select({ ...callOf(subject), signal });
    signal.throwIfAborted();
    this.#begin(rows);
    setText(this.#summary, `${count(rows.length, "row")} in ${duration(performance.now() - started)}`);
    this.#rest("Once", "plain");
  }

  #follow(subject: Subject, signal: AbortSignal, onFirst: () => void): Promise<void> {
    const onRows = (rows: Rows<Row>): void => {
      if (this.#isCurrent && String(rows.variables) === String(this.#rows?.variables)) {
        this.#changes += rows.added.length + rows.removed.length;
        this.#rows = rows;
        this.#table?.show(rows);
      } else {
        this.#isCurrent = true;
        this.#begin(rows);
        this.#sample();
        onFirst();
      }
    };
    const onStatus = (trouble: Error | null): void => {
      this.#trouble = trouble;
    };
    return watch(subject, { signal, onRows, onStatus });
  }

  #begin(rows: Rows<Row>): void {
    const { subject, prefixes = {}, once, chart } = this.#source;
    const sorted = (order: Order): Subject | undefined => {
      const sparql = "sparql" in subject && orderedBy(subject.sparql, rows.variables, order.variable, order.descending);
      return sparql ? { ...subject, sparql } : undefined;
    };
    const onSort = (order: Order | undefined): void => {
      const next = order && sorted(order);
      this.#sorted = next && { order, subject: next };
      this.start().catch(() => {});
    };
    const canSort = sorted({ variable: "", descending: false });
    this.#table?.dom.remove();
    this.#table = new Table(rows, { prefixes, order: this.#sorted?.order, onSort: canSort && onSort });
    this.#rows = rows;
    if (chart && !once && !this.#chart) {
      this.#chart = new Chart(prefixes);
      this.dom.append(this.#chart.dom);
    }
    this.dom.append(this.#table.dom);
  }

  #sample(): void {
    if (!this.#rows) return;
    const isLive = this.#isCurrent && !this.#trouble && !isSilent();
    if (this.#isCurrent) setState(this.#state, isLive ? "Live" : "Reconnecting", isLive ? "good" : "waiting");
    const rate = this.#rate.read(this.#changes);
    setText(this.#summary, `${count(this.#rows.length, "row")}${isLive && rate ? ` · ${amount(rate)} changes/s` : ""}`);
    if (isLive) this.#chart?.sample(this.#rows);
  }
}

/** A card that has started, and shows any failure itself. It ends with `closed`. */
export function resultCard(source: Source, closed: AbortSignal): HTMLElement {
  const card = new Card(source, closed);
  card.start().catch(() => {});
  return card.dom;
}
