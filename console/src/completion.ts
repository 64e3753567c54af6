// Suggestions in a SPARQL editor: the text's own variables, keywords, and the IRIs in the data.

import { tokensOf } from "@client/template";
import {
  acceptCompletion,
  autocompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
  insertCompletionText,
  moveCompletionSelection,
  selectedCompletion,
} from "@codemirror/autocomplete";
import { syntaxTree } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { USUAL_PREFIXES } from "./namespaces";
import { type Prefixes, prefixesOf, shorten } from "./terms";
import { irisOf, type Kind } from "./vocabulary";

const KEYWORDS = `SELECT,DISTINCT,CONSTRUCT,DESCRIBE,ASK,PREFIX,FROM,NAMED,WHERE,GRAPH,OPTIONAL,UNION,MINUS,FILTER,BIND,\
VALUES,SERVICE,EXISTS,NOT EXISTS,GROUP BY,HAVING,ORDER BY,LIMIT,OFFSET,INSERT,INSERT DATA,DELETE,DELETE DATA,WITH,USING`;

const WORD = /[?$][\p{L}\d_]*|<[^\s<>"{}]*|[\p{L}_:][\p{L}\d_:.-]*/u;
/** Other local names need escapes, and are clearer in a whole IRI. */
const PLAIN_NAME = /^[^:]*:([\p{L}\d_]([\p{L}\d_.-]*[\p{L}\d_-])?)?$/u;

function kindsAfter(previous = ""): Kind[] {
  if (["A", "RDF:TYPE"].includes(previous)) return ["class"];
  if (["GRAPH", "FROM", "NAMED", "WITH", "USING", "TO"].includes(previous)) return ["graph"];
  return [";", "/", "|", "^"].includes(previous) ? ["property"] : ["property", "class", "resource"];
}

/** A usual prefix is declared along with its first use. */
function optionOf(iri: string, detail: Kind, declared: Prefixes, isWhole: boolean): Completion {
  const label = shorten(iri, declared);
  if (isWhole || label === iri || !PLAIN_NAME.test(label)) return { label: `<${iri}>`, detail };
  const prefix = label.slice(0, label.indexOf(":"));
  if (Object.hasOwn(declared, prefix)) return { label, detail };
  const apply = (view: EditorView, _: Completion, from: number, to: number): void => {
    const declaration = { changes: { from: 0, insert: `PREFIX ${prefix}: <${USUAL_PREFIXES[prefix]}>\n` } };
    view.dispatch(insertCompletionText(view.state, label, from, to), { ...declaration, sequential: true });
  };
  return { label, detail, apply };
}

async function suggest(context: CompletionContext): Promise<CompletionResult | null> {
  const { state, pos, explicit } = context;
  const { from, text: word } = context.matchBefore(WORD) ?? { from: pos, text: "" };
  if (/comment|string/.test(syntaxTree(state).resolveInner(pos, -1).name)) return null;
  const text = state.doc.toString();
  const tokens = tokensOf(text);
  if (/^[?$]/.test(word)) {
    const others = tokens.filter((token) => /^[?$]./.test(token.text) && token.start !== from);
    return { from, options: Array.from(new Set(others.map((token) => token.text)), (label) => ({ label })) };
  }
  const previous = tokens.findLast((token) => token.end <= from)?.word;
  if ((word.length < 2 && word !== ":" && !explicit) || previous === "PREFIX") return null;

  const [kinds, declared, isWhole] = [kindsAfter(previous), prefixesOf(text), word.startsWith("<")];
  const found = await Promise.all(kinds.map(irisOf));
  const options = new Map<string, Completion>();
  for (const [index, kind] of kinds.entries()) {
    for (const iri of found[index] ?? []) {
      if (!options.has(iri)) options.set(iri, { ...optionOf(iri, kind, declared, isWhole), boost: -index });
    }
  }
  const keywords = kinds.length > 1 ? KEYWORDS.split(",").map((label) => ({ label, boost: 1 })) : [];
  const validFor = (typed: string): boolean => typed[0] === word[0] && WORD.exec(typed)?.[0] === typed;
  return { from, options: [...keywords, ...options.values()], validFor };
}

const theme = EditorView.theme({
  ".cm-tooltip.cm-tooltip-autocomplete": {
    overflow: "hidden",
    border: "1px solid var(--border)",
    borderRadius: "7px",
    background: "var(--surface)",
    boxShadow: "0 6px 20px #0003",
    "& > ul": { maxHeight: "15em", font: "12.5px var(--mono)" },
    "& > ul > li": { padding: "4px 10px" },
    "& > ul > li[aria-selected]": { background: "var(--primary)", color: "#fff" },
  },
  ".cm-completionMatchedText": { fontWeight: "700", textDecoration: "none" },
  ".cm-completionDetail": { marginLeft: "12px", font: "11px var(--sans)", opacity: "0.75" },
});

/** Nothing is chosen at first, so Enter still begins a line. Tab takes the first suggestion. */
function acceptWithTab(view: EditorView): boolean {
  if (!selectedCompletion(view.state)) moveCompletionSelection(true)(view);
  return acceptCompletion(view);
}

export const completion: Extension = [
  autocompletion({ override: [suggest], selectOnOpen: false, icons: false, interactionDelay: 0 }),
  keymap.of([{ key: "Tab", run: acceptWithTab }]),
  theme,
];
