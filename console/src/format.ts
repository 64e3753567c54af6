const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const FINE = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

export function amount(value: number): string {
  return (value < 10 ? FINE : WHOLE).format(value);
}

export function count(value: number, noun: string): string {
  return `${amount(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function duration(milliseconds: number): string {
  return milliseconds < 1000 ? `${amount(milliseconds)} ms` : `${amount(milliseconds / 1000)} s`;
}

const RATE_WINDOW_MS = 4000;

/** How fast a counter has grown over the last few seconds. */
export class Rate {
  #readings: { time: number; total: number }[] = [];

  /** Per second. The first reading has none, and neither has the first after the counter began again. */
  read(total: number, time = performance.now()): number | undefined {
    if (total < (this.#readings.at(-1)?.total ?? 0)) this.#readings = [];
    while ((this.#readings[1]?.time ?? time) <= time - RATE_WINDOW_MS) this.#readings.shift();
    const oldest = this.#readings[0];
    this.#readings.push({ time, total });
    return oldest && time > oldest.time ? ((total - oldest.total) * 1000) / (time - oldest.time) : undefined;
  }
}

const BYTE_UNITS = ["bytes", "KiB", "MiB", "GiB", "TiB"];

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), BYTE_UNITS.length - 1);
  return `${amount(size / 1024 ** power)} ${BYTE_UNITS[power]}`;
}
