// One result in its frame: live or asked once, with its state, its table and its chart.

import { Refused, Silent } from "@client/errors";
import { button, element, report, setState, setText, type Tone } from "../dom";
import { amount, count, duration, Rate } from "../format";
import { type Call, jsonCall, select, sparqlCall } from "../http";
import { sparqlNodes } from "../render";
import { type Order, orderedBy, queryForm } from "../sparql";
import type { Prefixes, Row, Rows } from "../terms";
import { type Subject, watch } from "../watch";
import { Chart } from "./chart";
import { exportsOf } from "./footer";
import { Table } from "./table";

const SAMPLE_EVERY_MS = 250;

/** Where a result comes from, and how it is shown. It is plain data, so it can be kept. */
export interface CardSettings {
  title: string;
  subject: Subject;
  prefixes?: Prefixes;
  /** Asks once instead of subscribing. */
  once?: boolean;
  /** Draws the numbers of a live result over time. */
  chart?: boolean;
  /** The heading that was chosen. The broker does the sorting. */
  order?: Order;
  stopped?: boolean;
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
  readonly settings: CardSettings;
  /** Called when the user has changed `settings`. */
  onChange = (): void => {};
  readonly #closed: AbortSignal;
  readonly #state = element("span", { role: "status" });
  readonly #summary = element("span", { className: "hint" });
  readonly #problem = element("output");
  readonly #toggle = button("", () => this.#change({ stopped: this.#running !== undefined }));
  readonly #rate = new Rate();
  readonly #chart: Chart | undefined;
  #running: AbortController | undefined;
  #table: Table | undefined;
  #isLive = false;
  #changes = 0;

  /** It does nothing until `start`, and nothing more after `closed`. */
  constructor(settings: CardSettings, closed: AbortSignal) {
    const { title, subject, once, chart, prefixes = {} } = settings;
    this.settings = { ...settings };
    this.#closed = closed;
    this.#chart = chart && !once ? new Chart(prefixes) : undefined;
    this.actions.append(this.#toggle);
    const heading = element("h2", { title: "sparql" in subject ? subject.sparql : title }, ...sparqlNodes(title));
    const header = element("header", {}, this.#state, heading, this.actions);
    this.dom = element("section", { className: "card result", ariaLabel: title }, header, this.#problem);
    this.dom.append(this.#chart?.dom ?? "");
    this.#rest("Stopped", "plain");
    const sampling = once ? undefined : setInterval(() => this.#sample(), SAMPLE_EVERY_MS);
    closed.addEventListener("abort", () => {
      clearInterval(sampling);
      this.#chart?.destroy();
    });
  }

  /** Resolves with the first rows, or when it is stopped. Rejects with a failure before that, which the card shows too. */
  start(): Promise<void> {
    const { subject, order, once, stopped } = this.settings;
    this.#rest("Stopped", "plain");
    report(this.#problem, "");
    if (stopped) return Promise.resolve();
    this.#running = new AbortController();
    const signal = AbortSignal.any([this.#running.signal, this.#closed]);
    const sorted = order && "sparql" in subject ? { ...subject, sparql: orderedBy(subject.sparql, order) } : subject;
    setState(this.#state, once ? "Running" : "Subscribing", "waiting");
    setText(this.#toggle, "Stop");
    return new Promise((resolve, reject) => {
      (once ? this.#ask(sorted, signal) : this.#follow(sorted, signal, resolve)).then(resolve, (error) => {
        if (signal.aborted) return resolve();
        this.#rest(once ? "Failed" : "Ended", "bad");
        report(this.#problem, error);
        reject(error);
      });
    });
  }

  /** As `start`, where the card is the only place to show a failure. */
  restart(): void {
    this.start().catch(() => {});
  }

  #change(changes: Partial<CardSettings>): void {
    Object.assign(this.settings, changes);
    this.restart();
    this.onChange();
  }

  #rest(state: string, tone: Tone): void {
    this.#running?.abort();
    this.#running = undefined;
    this.#isLive = false;
    setState(this.#state, state, tone);
    setText(this.#toggle, this.settings.once ? "Run again" : "Resume");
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
    let [variables, changedAt]: [string | undefined, number] = [undefined, 0];
    const onRows = (rows: Rows<Row>): void => {
      changedAt = Date.now();
      if (variables === String(rows.variables)) {
        this.#changes += rows.added.length + rows.removed.length;
        this.#table?.show(rows);
      } else {
        variables = String(rows.variables);
        this.#begin(rows);
        this.#sample();
        onFirst();
      }
    };
    const onStatus = (trouble: Error | null): void => {
      const isRefused = trouble instanceof Refused;
      this.#isLive = !trouble;
      if (trouble) setState(this.#state, isRefused ? "Waiting" : "Reconnecting", "waiting");
      else setState(this.#state, "Live", "good");
      report(this.#problem, isRefused ? trouble : "");
      // The line went on while the connection was dead, and nothing was known then.
      if (trouble instanceof Silent) this.#chart?.eraseAfter(Math.max(Date.now() - trouble.milliseconds, changedAt));
    };
    return watch(subject, { signal, onRows, onStatus });
  }

  #begin(rows: Rows<Row>): void {
    const { subject, prefixes, order } = this.settings;
    const canSort = "sparql" in subject && queryForm(subject.sparql) === "SELECT";
    const onSort = canSort ? (order?: Order) => this.#change({ order, stopped: false }) : undefined;
    const [old, table] = [this.#table, new Table(rows, { prefixes, order, onSort })];
    this.#table = table;
    if (old) {
      table.replace(old);
    } else {
      const exports = exportsOf(subject, () => (this.#table ?? table).rows);
      this.dom.append(table.dom, element("footer", {}, this.#summary, exports));
    }
  }

  #sample(): void {
    const rows = this.#table?.rows;
    if (!rows) return;
    const rate = this.#rate.read(this.#changes);
    setText(this.#summary, count(rows.length, "row") + (this.#isLive && rate ? ` · ${amount(rate)} changes/s` : ""));
    this.#chart?.sample(this.#isLive ? rows : undefined);
  }
}

/** A card that has started, and shows any failure itself. It ends with `closed`. */
export function resultCard(settings: CardSettings, closed: AbortSignal): HTMLElement {
  const card = new Card(settings, closed);
  card.restart();
  return card.dom;
}
