// What a chart plots of a result at one moment.

import { labelOf } from "../render";
import { numberOf, type Prefixes, type Row, textOf, xsdType } from "../terms";

export const MOST_SERIES = 8;

/** A row is known by its cells that are neither numbers nor times, as those change with each reading. */
function nameOf(row: Row, prefixes: Prefixes): string {
  const names = Object.values(row).flatMap((term) => {
    if (!term || !Number.isNaN(numberOf(term)) || /^(date|time)/.test(xsdType(term))) return [];
    return term.type === "uri" ? labelOf(term.value, prefixes) : textOf(term, prefixes);
  });
  return names.join(" ");
}

/** A value for each row if they are few and can be told apart. Otherwise the highest, the mean and the lowest. */
export function readingsOf(rows: Row[], variable: string, prefixes: Prefixes): Map<string, number> {
  const named = new Map<string, number>();
  let [count, sum, lowest, highest] = [0, 0, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const row of rows) {
    const value = numberOf(row[variable]);
    if (Number.isNaN(value)) continue;
    if (++count <= MOST_SERIES) named.set(nameOf(row, prefixes) || "value", value);
    sum += value;
    lowest = Math.min(lowest, value);
    highest = Math.max(highest, value);
  }
  return named.size === count ? named : new Map(Object.entries({ highest, mean: sum / count, lowest }));
}
