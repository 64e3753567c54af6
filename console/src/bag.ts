// A result as a table shows it: a sorted bag of rows, in which those that have left linger for a moment.
//
// Changes are netted as they arrive and applied together by `settle`. So a frame costs one pass over the lines however
// many notifications it had, and a tab that draws nothing holds no more than the rows themselves.

import { numberOf, type Row } from "./terms";

export const LINGER_MS = 900;

/** One copy of a row. */
export interface Line {
  readonly row: Row;
  /** For each cell, its value or NaN. */
  readonly numbers: number[];
  /** Its place in the order of arrival. */
  readonly serial: number;
  readonly enteredAt: number;
  leftAt?: number;
}

export interface Order {
  column: number;
  descending: boolean;
}

const collator = new Intl.Collator("en", { numeric: true });

/** Numbers come before all else. */
function compareCells(one: Line, other: Line, column: number): number {
  const [x, y] = [one.numbers[column] ?? Number.NaN, other.numbers[column] ?? Number.NaN];
  if (Number.isNaN(x) !== Number.isNaN(y)) return Number.isNaN(x) ? 1 : -1;
  return Number.isNaN(x) ? collator.compare(one.row[column]?.value ?? "", other.row[column]?.value ?? "") : x - y;
}

export class Bag {
  /** In order, and with the lines that linger. */
  lines: Line[] = [];
  /** The number of rows in the result. */
  size = 0;
  #order: Order | undefined;
  #present = new Map<string, Line[]>();
  #pending = new Map<string, { row: Row; weight: number }>();
  #serial = 0;

  get order(): Order | undefined {
    return this.#order;
  }

  /** Whether some line has left but is still shown. */
  get lingers(): boolean {
    return this.lines.length > this.size;
  }

  /** Without an order, lines are in that of their arrival. */
  sort(order: Order | undefined): void {
    this.#order = order;
    this.lines.sort(this.#compare);
  }

  change(added: Row[], removed: Row[]): void {
    for (const row of removed) this.#weigh(row, -1);
    for (const row of added) this.#weigh(row, 1);
  }

  /** Makes `rows` the whole result. Those that are there already keep their lines. */
  replace(rows: Row[]): void {
    this.#pending.clear();
    for (const lines of this.#present.values()) for (const { row } of lines) this.#weigh(row, -1);
    this.change(rows, []);
  }

  /** Takes the rows of a result that never changes, in their order. */
  fill(rows: Row[]): void {
    this.lines = rows.map((row) => this.#line(row, Number.NEGATIVE_INFINITY));
    this.size = rows.length;
  }

  settle(now: number): void {
    const entered: Line[] = [];
    for (const [key, { row, weight }] of this.#pending) {
      const copies = this.#present.get(key) ?? [];
      this.size -= copies.length;
      for (let made = 0; made < weight; made++) {
        const line = this.#line(row, now);
        copies.push(line);
        entered.push(line);
      }
      if (weight < 0) for (const line of copies.splice(weight)) line.leftAt = now;
      this.size += copies.length;
      if (copies.length > 0) this.#present.set(key, copies);
      else this.#present.delete(key);
    }
    this.#pending.clear();
    if (entered.length > 0 || this.lingers) this.#merge(entered.sort(this.#compare), now - LINGER_MS);
  }

  /** Places are found by bisection, since comparing texts costs far more than copying. */
  #merge(entered: Line[], leftBefore: number): void {
    const merged: Line[] = [];
    let copied = 0;
    const copyUpTo = (end: number): void => {
      for (; copied < end; copied++) {
        const line = this.lines[copied];
        if (line && (line.leftAt === undefined || line.leftAt > leftBefore)) merged.push(line);
      }
    };
    for (const line of entered) {
      copyUpTo(this.#placeOf(line, copied));
      merged.push(line);
    }
    copyUpTo(this.lines.length);
    this.lines = merged;
  }

  #placeOf(line: Line, from: number): number {
    let [low, high] = [from, this.lines.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#compare(this.lines[middle] ?? line, line) < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #compare = (one: Line, other: Line): number => {
    const byCell = this.#order ? compareCells(one, other, this.#order.column) : 0;
    return (this.#order?.descending ? -byCell : byCell) || one.serial - other.serial;
  };

  #line(row: Row, enteredAt: number): Line {
    return { row, numbers: row.map(numberOf), serial: this.#serial++, enteredAt, leftAt: undefined };
  }

  #weigh(row: Row, by: number): void {
    const key = JSON.stringify(row);
    const weight = (this.#pending.get(key)?.weight ?? 0) + by;
    if (weight === 0) this.#pending.delete(key);
    else this.#pending.set(key, { row, weight });
  }
}
