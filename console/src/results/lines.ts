// A result as a table shows it: its rows in the order in which they are given, among which those that have left linger.

import type { Row } from "../terms";

export const LINGER_MS = 900;

export interface Line {
  readonly row: Row;
  readonly enteredAt: number;
  leftAt?: number;
}

/** The lines for `rows`, which are known by their objects. One that has left stays behind the line that it followed. */
export function nextLines(before: Line[], rows: Row[], now: number): Line[] {
  const wanted = new Set(rows);
  const kept = new Map<Row, Line>();
  const followers = new Map<Row | undefined, Line[]>();
  let last: Row | undefined;
  for (const line of before) {
    if (wanted.has(line.row)) {
      last = line.row;
      kept.set(last, line);
    } else {
      line.leftAt ??= now;
      if (now - line.leftAt < LINGER_MS && !followers.get(last)?.push(line)) followers.set(last, [line]);
    }
  }
  const after: Line[] = [];
  // Between two rows that stay, those that left alternate with the new ones, which have often replaced them.
  let leaving = followers.get(undefined)?.reverse() ?? [];
  const flush = (): void => {
    for (const line of leaving.reverse()) after.push(line);
  };
  for (const row of rows) {
    const line = kept.get(row);
    if (line) {
      flush();
      leaving = followers.get(row)?.reverse() ?? [];
    }
    const replaced = line ? undefined : leaving.pop();
    if (replaced) after.push(replaced);
    after.push(line ?? { row, enteredAt: now });
  }
  flush();
  return after;
}
