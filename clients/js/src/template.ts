// SPARQL with values in place of variables.
//
// Only whole variable tokens are replaced, and they are found before any value is seen. So a value cannot reach into
// a string, an IRI, a comment or another value.

import { type Bindable, encode } from "./encode.js";

export type Bindings = Readonly<Record<string, Bindable>>;

const NAME = String.raw`\w\u00b7-\u{effff}`;
const TOKEN = new RegExp(
  [
    String.raw`#[^\n\r]*`,
    ...[`"`, `'`].map((q) => String.raw`${q}{3}(?:[^${q}\\]|\\.|${q}(?!${q}{2}))*${q}{3}|${q}(?:[^${q}\\]|\\.)*${q}`),
    String.raw`<<(?=[?$(])|<[^\0- <>"{}|^\x60]*>`,
    `[?$][${NAME}]+`,
    String.raw`[${NAME}:](?:[${NAME}:%.\-]|\\.)*`,
    String.raw`\S`,
  ].join("|"),
  "gsu",
);

type Place = "term" | "column" | "key";

/** How a term is written in the list that each keyword begins. */
const CLAUSES = new Map<string, Place>([
  ["SELECT", "column"],
  ["BY", "key"],
  ...["FROM", "HAVING", "LIMIT", "OFFSET", "VALUES"].map((word) => [word, "term"] as const),
]);

interface Token {
  text: string;
  /** In upper case. */
  word: string;
  start: number;
  end: number;
}

export function bind(sparql: string, bindings: Bindings = {}): string {
  const text = sparql.replace(/^\ufeff/, "");
  const terms = termsOf(bindings);
  return terms.size > 0 ? fill(text, tokensOf(text), terms, "") : text;
}

/** One update request that runs `sparql` for each row in turn. */
export function bindEach(sparql: string, rows: readonly Bindings[]): string {
  const whole = bind(sparql);
  const tokens = tokensOf(whole);
  const text = whole.slice(0, tokens.at(-1)?.text === ";" ? tokens.pop()?.start : undefined);
  const names = (row: Bindings = {}): string => Object.keys(row).sort().join(", ");
  const expected = names(rows[0]);
  const copies = rows.map((row, number) => {
    // A variable that one row left out would stay in the update, and match anything.
    if (names(row) !== expected)
      throw new TypeError(`row ${number} has the bindings [${names(row)}], not [${expected}]`);
    // A blank node's label may not recur in another operation of one request.
    return fill(text, tokens, termsOf(row), `r${number}_`);
  });
  return copies.join("\n;\n");
}

/** Comments are left out. */
export function tokensOf(sparql: string): Token[] {
  return Array.from(sparql.matchAll(TOKEN), ({ 0: text, index: start }) => {
    return { text, word: text.toUpperCase(), start, end: start + text.length };
  }).filter((token) => token.text[0] !== "#");
}

function termsOf(bindings: Bindings): Map<string, string> {
  // The entries of a Map or a promise are no members, so its variables would stay free and match anything.
  if (Object.prototype.toString.call(bindings) !== "[object Object]") {
    throw new TypeError("bindings must be a plain object");
  }
  const terms = new Map<string, string>();
  for (const [name, value] of Object.entries(bindings)) {
    try {
      terms.set(name.replace(/^[?$]/, ""), encode(value));
    } catch (error) {
      throw new TypeError(`the binding "${name}": ${(error as Error).message}`);
    }
  }
  return terms;
}

function fill(sparql: string, tokens: Token[], terms: Map<string, string>, labelPrefix: string): string {
  const [unused, selected] = [new Set(terms.keys()), new Set<string>()];
  const outer: Place[] = [];
  let [filled, copied, place] = ["", 0, "term" as Place];
  const replace = (start: number, end: number, text: string): void => {
    filled += sparql.slice(copied, start) + text;
    copied = end;
  };
  for (const [index, { text, word, start, end }] of tokens.entries()) {
    const name = text.slice(1);
    const term = /^[?$]/.test(text) && terms.get(name);
    if (term) {
      const [second, previous, next] = [tokens[index - 2], tokens[index - 1]?.word, tokens[index + 1]];
      unused.delete(name);
      if (previous === "AS" || previous === "VALUES") {
        throw new TypeError(`?${name} has a binding, so ${previous} cannot assign it`);
      }
      if (second?.word === "BOUND" && previous === "(" && next?.word === ")") {
        replace(second.start, next.end, " (true) ");
      } else if (place === "column") {
        // An outer SELECT may have taken the name.
        replace(start, end, ` (${term} AS ?${name}${selected.has(name) ? `_${index}` : ""}) `);
        selected.add(name);
      } else {
        replace(start, end, place === "key" ? ` (${term}) ` : ` ${term} `);
      }
    } else if (word === "(" || word === "[" || word === "{") {
      outer.push(word === "{" ? "term" : place);
      place = "term";
    } else if (word === ")" || word === "]" || word === "}") {
      place = outer.pop() ?? "term";
    } else if (word.startsWith("_:")) {
      replace(start + 2, start + 2, labelPrefix);
    } else {
      place = CLAUSES.get(word) ?? place;
    }
  }
  for (const name of unused) throw new TypeError(`there is a binding for ?${name}, but no such variable in the text`);
  return filled + sparql.slice(copied);
}
