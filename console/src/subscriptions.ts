// The screen of the subscriptions that the broker is running.

import { arrange, button, byId, element, report, setText } from "./dom";
import { amount, count, duration, Rate } from "./format";
import { request } from "./http";

const MOST_SHOWN = 200;
const SHORTEST_PAUSE_MS = 1000;
/** A long list is asked for less often, so that it takes no more than this share of the broker's or the page's time. */
const LARGEST_SHARE = 0.1;
const LINKS = { results: "Results", events: "Events", ldes: "LDES", self: "Status" };

interface Status {
  id: string;
  alias: string | null;
  query: string;
  sequence: number | null;
  strategy: string;
  reason: string | null;
  pausedBecause: string | null;
  lagSeconds: number | null;
  links: Record<string, string>;
}

class Listing {
  readonly dom: HTMLElement;
  readonly #rate = new Rate();
  readonly #query: HTMLElement;
  readonly #strategy = element("span");
  readonly #reason = element("small");
  readonly #figures = {
    rate: element("td", { className: "number" }),
    lag: element("td", { className: "number" }),
    sequence: element("td", { className: "number" }),
  };
  #status: Status | undefined;
  #text = "";

  constructor({ id, alias, links }: Status, edit: (query: string) => void) {
    this.#query = button("", () => edit(this.#text), "query");
    this.#query.title = "Open in the workbench";
    const anchors = Object.entries(LINKS).flatMap(([key, text]) =>
      /^https?:/.test(links[key] ?? "") ? element("a", { href: links[key], target: "_blank" }, text) : [],
    );
    this.dom = element(
      "tr",
      {},
      element("td", {}, element("b", {}, alias ?? id), element("small", {}, alias ? id : ""), this.#query),
      element("td", {}, this.#strategy, this.#reason),
      ...Object.values(this.#figures),
      element("td", { className: "links" }, ...anchors),
    );
  }

  show(status: Status): void {
    if (status === this.#status) return;
    const { query, sequence, strategy, reason, pausedBecause, lagSeconds } = status;
    this.#status = status;
    this.#text = query;
    setText(
      this.#query,
      query
        .replace(/\bPREFIX\s+[^\s:]*:\s*<[^<>\s]*>/gi, "")
        .trim()
        .slice(0, 300),
    );
    setText(this.#strategy, pausedBecause ? "paused" : strategy);
    this.#strategy.className = `state ${pausedBecause ? "bad" : strategy === "incremental" ? "good" : "waiting"}`;
    setText(this.#reason, pausedBecause ?? reason ?? "");
    const rate = this.#rate.read(sequence ?? 0);
    setText(this.#figures.rate, rate === undefined ? "–" : `${amount(rate)}/s`);
    setText(this.#figures.lag, typeof lagSeconds === "number" ? duration(lagSeconds * 1000) : "–");
    setText(this.#figures.sequence, sequence === null ? "–" : amount(sequence));
  }
}

export class Subscriptions {
  readonly #edit: (query: string) => void;
  readonly #rows = byId("subscription-rows", HTMLElement);
  readonly #filter = byId("filter", HTMLInputElement);
  readonly #output = byId("subscriptions-outcome", HTMLElement);
  #all: Status[] = [];
  #listings = new Map<string, Listing>();
  #watching: AbortController | undefined;

  constructor(edit: (query: string) => void) {
    this.#edit = edit;
    this.#filter.oninput = () => this.#draw();
  }

  /** Keeps the list current until `close`. */
  async open(): Promise<void> {
    this.close();
    this.#watching = new AbortController();
    const { signal } = this.#watching;
    while (!signal.aborted) {
      const started = performance.now();
      if (!document.hidden) await this.#load(signal);
      const pause = Math.max(SHORTEST_PAUSE_MS, (performance.now() - started) / LARGEST_SHARE);
      await new Promise((resume) => setTimeout(resume, pause));
    }
  }

  close(): void {
    this.#watching?.abort();
    this.#clear("");
  }

  #clear(outcome: unknown): void {
    this.#all = [];
    this.#draw();
    report(this.#output, outcome);
  }

  async #load(signal: AbortSignal): Promise<void> {
    try {
      this.#all = await request<Status[]>({ path: "subscriptions", signal });
      this.#draw();
    } catch (error) {
      if (!signal.aborted) this.#clear(error);
    }
  }

  #draw(): void {
    const wanted = this.#filter.value.toLowerCase();
    const matching = this.#all.filter(({ id, alias, query }) =>
      [id, alias, query].some((text) => text?.toLowerCase().includes(wanted)),
    );
    const listings = new Map<string, Listing>();
    for (const status of matching.slice(0, MOST_SHOWN)) {
      const listing = this.#listings.get(status.id) ?? new Listing(status, this.#edit);
      listing.show(status);
      listings.set(status.id, listing);
    }
    this.#listings = listings;
    const rows = Array.from(listings.values(), ({ dom }) => dom);
    arrange(this.#rows, rows);
    const total = count(this.#all.length, "subscription");
    report(this.#output, rows.length < this.#all.length ? `${amount(rows.length)} shown of ${total}` : total);
  }
}
