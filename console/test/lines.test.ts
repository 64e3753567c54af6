// What needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Rate } from "../src/format";
import { LINGER_MS, type Line, nextLines } from "../src/results/lines";
import { readingsOf } from "../src/results/readings";
import { type Row, type Term, XSD } from "../src/terms";

const text = (value: string): Term => ({ type: "literal", value });
const integer = (value: number): Term => ({ type: "literal", value: String(value), datatype: `${XSD}integer` });

test("a row that leaves lingers in its place, and the others keep their lines", () => {
  const known = new Map([..."abcde"].map((name): [string, Row] => [name, { v: text(name) }]));
  let lines: Line[] = [];
  const step = (names: string, now: number): string => {
    lines = nextLines(
      lines,
      [...names].map((name) => known.get(name) ?? {}),
      now,
    );
    return lines.map(({ row, enteredAt, leftAt }) => `${row.v?.value}${leftAt ? "-" : enteredAt}`).join(" ");
  };
  assert.equal(step("abcd", 0), "a0 b0 c0 d0");
  assert.equal(step("bed", 1), "a- b0 c- e1 d0");
  assert.equal(step("deb", 2), "a- d0 e1 b0 c-");
  assert.equal(step("deb", 1 + LINGER_MS), "d0 e1 b0");
  assert.equal(step("ac", 1000), "d- a1000 e- c1000 b-");
  assert.equal(step("ac", 1001), "d- a1000 e- c1000 b-");
});

test("a chart has a series for each of a few rows, and a summary of others", () => {
  const readings = (...rows: Row[]) => Object.fromEntries(readingsOf(rows, "v", {}));
  const time = { ...text("2030-01-01T00:00:00Z"), datatype: `${XSD}dateTime` };
  const row = (name: string, value: number): Row => ({ name: text(name), v: integer(value), time });
  assert.deepEqual(readings(row("a", 1), row("b", 5)), { a: 1, b: 5 });
  assert.deepEqual(readings(row("a", 1), row("a", 5)), { highest: 5, mean: 3, lowest: 1 });
  const many = Array.from({ length: 9 }, (_, index) => row(`row ${index}`, index));
  assert.deepEqual(readings(...many), { highest: 8, mean: 4, lowest: 0 });
  assert.deepEqual(readings({ name: text("a"), v: text("7") }), {});
});

test("a rate forgets what is past, and starts again with its counter", () => {
  const rate = new Rate();
  const rates = [0, 10, 20, 20, 20, 20, 20, 3].map((total, second) => rate.read(total, second * 1000));
  assert.deepEqual(rates, [undefined, 10, 10, 20 / 3, 5, 2.5, 0, undefined]);
});
