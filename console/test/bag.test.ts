import assert from "node:assert/strict";
import { test } from "node:test";
import { Bag, LINGER_MS } from "../src/bag";
import { Rate } from "../src/format";
import { readingsOf } from "../src/readings";
import { type Row, rowsOf as rowsIn, type Term, textOf, XSD } from "../src/terms";

const text = (value: string): Term => ({ type: "literal", value });
const integer = (value: number): Term => ({ type: "literal", value: String(value), datatype: `${XSD}integer` });

function bagOf(...rows: Row[]): Bag {
  const bag = new Bag();
  bag.replace(rows);
  bag.settle(0);
  return bag;
}

test("a bag agrees with a plain list through random changes, resets and sorts", () => {
  let seed = 7;
  const below = (limit: number): number => {
    seed = (seed * 48271) % 0x7fffffff;
    return seed % limit;
  };
  const some = (): number[] => Array.from({ length: below(6) }, () => below(25) - 5);
  const rowsOf = (values: number[]): Row[] => values.map((value) => [integer(value)]);
  const bag = new Bag();
  let [model, descending]: [number[], boolean] = [[], false];
  bag.sort({ column: 0, descending });
  for (let now = 0; now < 300_000; now += 100) {
    const removed = some().flatMap(() => model.splice(below(model.length + 1), 1));
    const added = some();
    model.push(...added);
    bag.change(rowsOf(added), rowsOf(removed));
    if (below(50) === 0) {
      model = [...model.slice(3), ...some()];
      bag.replace(rowsOf(model));
    }
    if (below(40) === 0) {
      descending = !descending;
      bag.sort({ column: 0, descending });
    }
    if (below(3) === 0) continue;
    bag.settle(now);
    const present = bag.lines.filter((line) => line.leftAt === undefined).map((line) => line.numbers[0]);
    const sorted = model.toSorted((x, y) => (descending ? y - x : x - y));
    assert.deepEqual(present, sorted);
    assert.equal(bag.size, model.length);
    assert(bag.lines.every((line) => now - (line.leftAt ?? now) < LINGER_MS));
  }
});

test("a row that leaves lingers, and a reset leaves the others alone", () => {
  const bag = bagOf([text("stays")], [text("goes")]);
  bag.replace([[text("stays")]]);
  bag.settle(10);
  const times = bag.lines.map(({ enteredAt, leftAt }) => `${enteredAt} to ${leftAt}`);
  assert.deepEqual(times, ["0 to undefined", "0 to 10"]);
  bag.settle(10 + LINGER_MS);
  assert.equal(bag.lines.length, 1);
});

test("a chart has a series for each of a few rows, and a summary of others", () => {
  const readings = (...rows: Row[]) => Object.fromEntries(readingsOf(bagOf(...rows).lines, 1, {}));
  const time = { ...text("2030-01-01T00:00:00Z"), datatype: `${XSD}dateTime` };
  assert.deepEqual(readings([text("a"), integer(1), time], [text("b"), integer(5), time]), { a: 1, b: 5 });
  assert.deepEqual(readings([text("a"), integer(1)], [text("a"), integer(5)]), { highest: 5, mean: 3, lowest: 1 });
  const many = Array.from({ length: 9 }, (_, index) => [text(`row ${index}`), integer(index)]);
  assert.deepEqual(readings(...many), { highest: 8, mean: 4, lowest: 0 });
  assert.deepEqual(readings([text("a"), text("7")]), {});
});

test("a rate forgets what is past, and starts again with its counter", () => {
  const rate = new Rate();
  const rates = [0, 10, 20, 20, 20, 20, 20, 3].map((total, second) => rate.read(total, second * 1000));
  assert.deepEqual(rates, [undefined, 10, 10, 20 / 3, 5, 2.5, 0, undefined]);
});

test("triple terms and base directions are shown, sorted and told apart", () => {
  const iri = { type: "uri", value: "urn:x:s" };
  const rows = (...objects: Term[]): Row[] => {
    const bindings = objects.map((object) => ({
      t: { type: "triple", value: { subject: iri, predicate: iri, object } },
    }));
    return rowsIn({ head: { vars: ["t"] }, results: { bindings } });
  };
  const tagged = { ...text("a"), "xml:lang": "ar" };
  const bag = bagOf(
    ...rows(integer(1), { ...integer(1), datatype: `${XSD}int` }, { ...tagged, "its:dir": "rtl" }, tagged),
  );
  bag.change([], rows(integer(1), tagged));
  bag.sort({ column: 0, descending: false });
  bag.settle(1);
  bag.settle(2 * LINGER_MS);
  const shown = bag.lines.map(({ row: [term] }) => term && textOf(term, { x: "urn:x:" }));
  assert.deepEqual(shown, ['<<( x:s x:s "a"@ar--rtl )>>', "<<( x:s x:s 1 )>>"]);
});
