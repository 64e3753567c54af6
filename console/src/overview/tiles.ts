// A figure of the broker, with a line of its last two minutes.

import { element } from "../dom";
import { amount, bytes, duration } from "../format";
import type { Metrics } from "./metrics";

export const SPAN_MS = 120_000;
const SHORTEST_SPAN_MS = 15_000;
/** Readings further apart than this are not joined by a line, since nothing is known of the time between them. */
const LONGEST_STEP_MS = 10_000;
const HEIGHT = 36;
const SVG = "http://www.w3.org/2000/svg";

interface Tile {
  title: string;
  read(now: Metrics, before: Metrics): number | undefined;
  format(value: number): string;
}

/** A reading that failed is `undefined`. */
export type History = (Metrics | undefined)[];

function rate(title: string, counter: string): Tile {
  return { title, read: (now, before) => now.rate(counter, before), format: (value) => `${amount(value)}/s` };
}

const TILES: Tile[] = [
  rate("Commits", "commits_total"),
  rate("Changed quads", "changed_quads_total"),
  rate("Notifications", "notifications_total"),
  {
    title: "Delay of 99% of notifications",
    read: (now, before) => now.quantile(["notification_delay_seconds", "feed_lag_seconds"], 0.99, before),
    format: (seconds) => (Number.isFinite(seconds) ? `≤ ${duration(Math.max(seconds * 1000, 0.1))}` : "over a minute"),
  },
  rate("Records from sources", "source_records_total"),
  rate("Pushed messages", "push_messages_total"),
  rate("Refusals", "refusals_total"),
  { title: "Memory", read: (now) => now.value("resident_memory_bytes"), format: bytes },
];

interface Point {
  time: number;
  value: number | undefined;
}

function lineOf(points: Point[]): SVGElement {
  const end = points.at(-1)?.time ?? 0;
  const span = Math.max(end - (points[0]?.time ?? 0), SHORTEST_SPAN_MS);
  const top = Math.max(Number.MIN_VALUE, ...points.map(({ value = 0 }) => value).filter(Number.isFinite));
  const steps = points.map(({ time, value }, index) => {
    if (value === undefined) return "";
    const place = `${(100 - ((end - time) / span) * 100).toFixed(2)} ${(HEIGHT * (1 - Math.min(value / top, 1))).toFixed(2)}`;
    // A step of no length is drawn as a dot.
    return points[index - 1]?.value === undefined ? `M${place}h0` : `L${place}`;
  });
  const [svg, path] = [document.createElementNS(SVG, "svg"), document.createElementNS(SVG, "path")];
  svg.setAttribute("viewBox", `0 0 100 ${HEIGHT}`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.ariaHidden = "true";
  path.setAttribute("d", steps.join(""));
  svg.append(path);
  return svg;
}

export function tilesOf(history: History): HTMLElement[] {
  return TILES.map(({ title, read, format }) => {
    const points = history.flatMap((now, index) => {
      const before = history[index - 1];
      if (!now) return [];
      return {
        time: now.time,
        value: before && now.time - before.time <= LONGEST_STEP_MS ? read(now, before) : undefined,
      };
    });
    const [before, now] = [history.at(-2), history.at(-1)];
    const latest = now && before && read(now, before);
    const figure = element("b", {}, latest === undefined ? "–" : format(latest));
    return element(
      "section",
      { className: "card tile", ariaLabel: title },
      element("h3", {}, title),
      figure,
      lineOf(points),
    );
  });
}
