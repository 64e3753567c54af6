// A SPARQL editor that shows the broker's errors where they are. Tab moves the focus, unless there are suggestions.

import { history, historyKeymap, standardKeymap, toggleComment } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { sparql } from "@codemirror/legacy-modes/mode/sparql";
import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, keymap, lineNumbers, WidgetType } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { completion } from "./completion";
import { element } from "./dom";

const highlighting = HighlightStyle.define([
  { tag: [tags.keyword, tags.standard(tags.variableName)], color: "var(--keyword)" },
  { tag: tags.local(tags.variableName), color: "var(--variable)" },
  { tag: tags.atom, color: "var(--resource)" },
  { tag: [tags.string, tags.meta], color: "var(--good)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const theme = EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "13px/1.6 var(--mono)" },
  ".cm-content": { padding: "10px 0", caretColor: "var(--text) !important" },
  ".cm-gutters": { background: "none", border: "none", color: "var(--muted)", padding: "0 4px 0 8px" },
  ".fault": { textDecoration: "underline wavy var(--bad)", textUnderlineOffset: "3px", background: "var(--bad-wash)" },
  ".cause": {
    padding: "4px 10px",
    borderLeft: "3px solid var(--bad)",
    background: "var(--bad-wash)",
    color: "var(--bad)",
    font: "13px/1.5 var(--sans)",
  },
});

class Cause extends WidgetType {
  readonly #message: string;

  constructor(message: string) {
    super();
    this.#message = message;
  }

  toDOM(): HTMLElement {
    return element("div", { className: "cause", role: "alert" }, this.#message);
  }
}

const setFault = StateEffect.define<DecorationSet>();

const fault = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (shown, { docChanged, effects }) =>
    effects.find((effect) => effect.is(setFault))?.value ?? (docChanged ? Decoration.none : shown),
  provide: (field) => EditorView.decorations.from(field),
});

// Left to itself, Chromium types over a selection with inline styles, which the policy refuses.
const typingOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== "insertText" || !data || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(data), { scrollIntoView: true, userEvent: "input.type" });
    return true;
  },
});

export class Editor {
  /** Called after each change of the text. */
  onChange = (): void => {};
  readonly #view: EditorView;

  constructor(host: HTMLElement, label: string, text: string, keys: Record<string, () => void>) {
    const bindings = Object.entries(keys).map(([key, act]) => ({
      key,
      run: () => {
        act();
        return true;
      },
    }));
    // In a shadow root CodeMirror adopts its style sheets. Elsewhere it adds a style element, which the policy refuses.
    const root = host.attachShadow({ mode: "open" });
    this.#view = new EditorView({
      doc: text,
      root,
      parent: root,
      extensions: [
        keymap.of([...bindings, { key: "Mod-/", run: toggleComment }, ...standardKeymap, ...historyKeymap]),
        StreamLanguage.define(sparql),
        syntaxHighlighting(highlighting),
        EditorView.contentAttributes.of({ "aria-label": label }),
        EditorView.lineWrapping,
        EditorView.updateListener.of(({ docChanged }) => docChanged && this.onChange()),
        bracketMatching(),
        history(),
        lineNumbers(),
        completion,
        typingOverSelection,
        fault,
        theme,
      ],
    });
  }

  get text(): string {
    return this.#view.state.doc.toString();
  }

  set text(insert: string) {
    this.#view.dispatch({ changes: { from: 0, to: this.#view.state.doc.length, insert } });
  }

  focus(): void {
    this.#view.focus();
  }

  destroy(): void {
    this.#view.destroy();
  }

  clearFault(): void {
    this.#view.dispatch({ effects: setFault.of(Decoration.none) });
  }

  /** Shows a message that names a line and a column, and returns whether it did. Columns count code points. */
  showFault(message: string): boolean {
    const { doc } = this.#view.state;
    const [, number = 0, column = 0] = /^line (\d+), column (\d+)/.exec(message)?.map(Number) ?? [];
    if (number < 1 || number > doc.lines) return false;
    const line = doc.line(number);
    const before = [...line.text].slice(0, column - 1).join("").length;
    const from = line.from + before;
    const to = from + line.text.slice(before).search(/\s|$/);
    const marks = [Decoration.widget({ widget: new Cause(message), block: true, side: 1 }).range(line.to)];
    if (to > from) marks.unshift(Decoration.mark({ class: "fault" }).range(from, to));
    const effects = [setFault.of(Decoration.set(marks)), EditorView.scrollIntoView(from, { yMargin: 60 })];
    this.#view.dispatch({ selection: { anchor: from }, effects });
    this.focus();
    return true;
  }
}
