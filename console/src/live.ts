// A subscription in a card: its chart, its table and its counts.

import type { Order } from "./bag";
import type { Card, Source } from "./card";
import { Chart } from "./chart";
import { button, element, report, setText } from "./dom";
import { amount, count, Rate } from "./format";
import type { Notification, Socket } from "./socket";
import { Table } from "./table";
import { rowsOf } from "./terms";

const SAMPLE_EVERY_MS = 250;

/** Notifications have no order, so the table follows the query's last ORDER BY if that starts with a column. */
function orderOf(sparql: string, variables: string[]): Order {
  const last = [...sparql.matchAll(/\bORDER\s+BY\s*(ASC|DESC)?[\s(]*[?$]([\p{L}\d_]+)/giu)].at(-1);
  const column = variables.indexOf(last?.[2] ?? "");
  return { column: Math.max(column, 0), descending: column >= 0 && last?.[1]?.toUpperCase() === "DESC" };
}

export class Live {
  /** Resolves with the first result, or when the card is closed. Rejects if the subscription is refused. */
  readonly started: Promise<void>;
  readonly #card: Card;
  readonly #source: Source;
  readonly #subscribe: () => () => void;
  readonly #toggle = button("Stop", () => (this.#unsubscribe ? this.#stop() : this.#start()));
  readonly #problem = element("output");
  readonly #rate = new Rate();
  #unsubscribe: (() => void) | undefined;
  #view: { table: Table; chart: Chart } | undefined;
  #isLive = false;
  #changes = 0;

  constructor(card: Card, source: Source, socket: Socket, subject: object) {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    this.started = promise;
    this.#card = card;
    this.#source = source;
    this.#subscribe = () =>
      socket.subscribe({
        subject,
        notify: (notification) => {
          this.#take(notification);
          resolve();
        },
        interrupt: () => this.#pause("Reconnecting", "waiting"),
        fail: (error) => {
          this.#stop(error);
          reject(error);
        },
      });
    const sampling = setInterval(() => this.#sample(), SAMPLE_EVERY_MS);
    card.actions.prepend(this.#toggle);
    card.dom.append(this.#problem);
    card.closed.addEventListener("abort", () => {
      clearInterval(sampling);
      this.#unsubscribe?.();
      this.#view?.chart.destroy();
      resolve();
    });
    this.#start();
  }

  #start(): void {
    this.#pause("Subscribing", "waiting");
    this.#unsubscribe = this.#subscribe();
    setText(this.#toggle, "Stop");
    report(this.#problem, "");
  }

  #stop(error?: Error): void {
    this.#pause(error ? "Ended" : "Stopped", error ? "bad" : "plain");
    this.#unsubscribe?.();
    this.#unsubscribe = undefined;
    setText(this.#toggle, "Resume");
    report(this.#problem, error ?? "");
  }

  #pause(...state: Parameters<Card["setState"]>): void {
    this.#isLive = false;
    this.#card.setState(...state);
  }

  #take({ sequence, addedResults, removedResults }: Notification): void {
    this.#view ??= this.#makeView(addedResults.head.vars);
    const { table } = this.#view;
    const [added, removed] = [rowsOf(addedResults), rowsOf(removedResults)];
    if (sequence === 0) {
      table.bag.replace(added);
      this.#isLive = true;
      this.#card.setState("Live", "good");
      this.#sample();
    } else {
      table.bag.change(added, removed);
      this.#changes += added.length + removed.length;
    }
    table.refresh();
  }

  #makeView(variables: string[]): { table: Table; chart: Chart } {
    const { prefixes, sparql } = this.#source;
    const [table, chart] = [new Table(variables, prefixes), new Chart(variables, prefixes)];
    table.bag.sort(orderOf(sparql, variables));
    this.#card.dom.append(chart.dom, table.dom);
    return { table, chart };
  }

  #sample(): void {
    if (!this.#view) return;
    const { table, chart } = this.#view;
    // A hidden tab has no frames.
    if (document.hidden || !table.bag.size) table.bag.settle(performance.now());
    const rate = this.#rate.read(this.#changes);
    const pace = this.#isLive && rate ? ` · ${amount(rate)} changes/s` : "";
    setText(this.#card.summary, `${count(table.bag.size, "row")}${pace}`);
    if (this.#isLive) chart.sample(table.bag.lines);
  }
}
