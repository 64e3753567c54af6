// One reading of `/metrics`: https://prometheus.io/docs/instrumenting/exposition_formats/

import { send } from "../http";

export interface Sample {
  labels: Record<string, string | undefined>;
  value: number;
}

export class Metrics {
  /** In milliseconds. */
  readonly time = performance.now();
  readonly #samples = new Map<string, Sample[]>();

  static async read(signal: AbortSignal): Promise<Metrics> {
    return new Metrics(await (await send({ path: "metrics", headers: { accept: "text/plain" }, signal })).text());
  }

  constructor(text: string) {
    for (const [, name = "", pairs = "", value] of text.matchAll(/^triplewire_(\w+)(?:{(.*)})? (\S+)$/gm)) {
      const labels = Object.fromEntries(Array.from(pairs.matchAll(/(\w+)="([^"]*)"/g), ([, key, it]) => [key, it]));
      this.#samples.set(name, [...this.samples(name), { labels, value: Number(value) }]);
    }
  }

  samples(name: string): Sample[] {
    return this.#samples.get(name) ?? [];
  }

  /** The sum over all labels. */
  value(name: string): number {
    return this.samples(name).reduce((sum, { value }) => sum + value, 0);
  }

  /** A counter's growth in a second. There is none across a restart of the broker. */
  rate(name: string, before: Metrics): number | undefined {
    const growth = this.value(name) - before.value(name);
    return growth < 0 ? undefined : (growth * 1000) / (this.time - before.time);
  }

  /** The least bound that holds this share of what histograms with the same buckets have observed since `before`. */
  quantile(names: string[], share: number, before: Metrics): number | undefined {
    const growth = new Map<number, number>();
    for (const [sign, metrics] of [
      [1, this],
      [-1, before],
    ] as const) {
      for (const { labels, value } of names.flatMap((name) => metrics.samples(`${name}_bucket`))) {
        const bound = Number(labels.le?.replace("Inf", "Infinity"));
        growth.set(bound, (growth.get(bound) ?? 0) + sign * value);
      }
    }
    const total = growth.get(Number.POSITIVE_INFINITY) ?? 0;
    return total > 0 ? [...growth].find(([, observed]) => observed >= share * total)?.[0] : undefined;
  }
}
