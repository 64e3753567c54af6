// What a chart plots of a result at one moment.

import type { Line } from "./bag";
import { type Prefixes, textOf, xsdType } from "./terms";

export const MOST_SERIES = 8;

/** A row is known by its cells that are neither numbers nor times, as those change with each reading. */
function nameOf({ row, numbers }: Line, prefixes: Prefixes): string {
  const naming = row.filter((term, column) => Number.isNaN(numbers[column]) && !/^(date|time)/.test(xsdType(term)));
  return naming.flatMap((term) => (term ? textOf(term, prefixes) : [])).join(" ");
}

/** A value for each row if they are few and can be told apart. Otherwise the highest, the mean and the lowest. */
export function readingsOf(lines: Line[], column: number, prefixes: Prefixes): Map<string, number> {
  const named = new Map<string, number>();
  let [count, sum, lowest, highest] = [0, 0, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const line of lines) {
    const value = line.numbers[column] ?? Number.NaN;
    if (line.leftAt !== undefined || Number.isNaN(value)) continue;
    if (++count <= MOST_SERIES) named.set(nameOf(line, prefixes) || "value", value);
    sum += value;
    lowest = Math.min(lowest, value);
    highest = Math.max(highest, value);
  }
  return named.size === count ? named : new Map(Object.entries({ highest, mean: sum / count, lowest }));
}
