// The last minute of a result's numbers.

import uPlot from "uplot";
import { element } from "../dom";
import { numberOf, type Prefixes, type Row, type Rows } from "../terms";
import { MOST_SERIES, readingsOf } from "./readings";

const HEIGHT = 210;
const SHORTEST_SPAN_S = 10;
const LONGEST_SPAN_S = 60;
const LONGEST_STEP_S = 3;
const COLOURS = ["#6e6ade", "#12a594", "#e8830c", "#e5488a", "#2f9bf0", "#7ea81c", "#b565d9", "#a18072"];

export class Chart {
  readonly dom = element("figure", { className: "chart", hidden: true });
  readonly #prefixes: Prefixes;
  readonly #column = element("select", { ariaLabel: "Variable to chart" });
  readonly #area = element("div");
  #times: number[] = [];
  /** Each is as long as `#times`. */
  #series = new Map<string, (number | null)[]>();
  #plot: uPlot | undefined;

  constructor(prefixes: Prefixes) {
    this.#prefixes = prefixes;
    this.#column.onchange = () => this.#series.clear();
    this.dom.append(element("figcaption", {}, this.#column), this.#area);
    new ResizeObserver(() => this.#plot?.setSize(this.#size())).observe(this.#area);
  }

  /** Adds the present values, or a gap if they are not known. The chart appears with the first number. */
  sample(rows: Rows<Row> | undefined): void {
    if (rows) this.#offerColumns(rows);
    if (this.#column.length === 0) return;
    this.dom.hidden = false;
    const now = Date.now() / 1000;
    // Nothing is known of a time in which the page did not run.
    if (now - (this.#times.at(-1) ?? now) > LONGEST_STEP_S)
      this.#record(new Map(), (this.#times.at(-1) ?? now) + 0.001);
    this.#record(rows ? readingsOf(rows, this.#column.value, this.#prefixes) : new Map(), now);
    if (this.dom.checkVisibility()) this.#draw();
  }

  eraseAfter(milliseconds: number): void {
    const kept = this.#times.findLastIndex((time) => time <= milliseconds / 1000) + 1;
    for (const values of this.#series.values()) values.fill(null, kept);
  }

  destroy(): void {
    this.#plot?.destroy();
  }

  #offerColumns(rows: Rows<Row>): void {
    const offered = Array.from(this.#column.options, (option) => option.value);
    for (const name of rows.variables) {
      if (!offered.includes(name) && rows.some((row) => !Number.isNaN(numberOf(row[name])))) {
        this.#column.add(new Option(`?${name}`, name));
      }
    }
  }

  #record(readings: Map<string, number>, now: number): void {
    for (const name of readings.keys()) {
      if (!this.#series.has(name)) this.#series.set(name, new Array(this.#times.length).fill(null));
    }
    this.#times.push(now);
    const expired = this.#times.findIndex((time) => time >= now - LONGEST_SPAN_S);
    this.#times.splice(0, expired);
    for (const [name, values] of this.#series) {
      values.push(readings.get(name) ?? null);
      values.splice(0, expired);
      const isInTheWay = this.#series.size > MOST_SERIES && !readings.has(name);
      if (isInTheWay || values.every((value) => value === null)) this.#series.delete(name);
    }
  }

  #draw(): void {
    const names = [...this.#series.keys()];
    const data: uPlot.AlignedData = [this.#times, ...this.#series.values()];
    const plotted = this.#plot?.series.slice(1).map((series) => series.label);
    if (JSON.stringify(plotted) === JSON.stringify(names)) {
      this.#plot?.setData(data);
    } else {
      this.#plot?.destroy();
      this.#plot = new uPlot(this.#options(names), data, this.#area);
    }
  }

  #size(): { width: number; height: number } {
    return { width: this.#area.clientWidth, height: HEIGHT };
  }

  #options(names: string[]): uPlot.Options {
    const axis: uPlot.Axis = {
      stroke: () => getComputedStyle(this.dom).color,
      grid: { stroke: "#8882", width: 1 },
      ticks: { show: false },
      font: "11px system-ui, sans-serif",
    };
    const lines = names.map((label, index) => ({
      label,
      stroke: COLOURS[index],
      width: 2,
      points: { show: false },
      paths: uPlot.paths.stepped?.({ align: 1, alignGaps: 0 }),
    }));
    return {
      ...this.#size(),
      legend: { live: false, markers: { width: 0, fill: (_, index) => COLOURS[index - 1] ?? "" } },
      cursor: { show: false },
      scales: { x: { range: (_, first, last) => [Math.min(first, last - SHORTEST_SPAN_S), last] } },
      axes: [
        { ...axis, size: 28, space: 90, values: "{HH}:{mm}:{ss}" },
        { ...axis, size: (_, labels) => 20 + 7 * Math.max(3, ...(labels ?? []).map((label) => label.length)) },
      ],
      series: [{}, ...lines],
    };
  }
}
