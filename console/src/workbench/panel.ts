// One of the workbench's two editors, with its history, its link and its outcome. Its text outlasts a reload.

import { button, byId, copyButton, element, messageOf, setText } from "../dom";
import { Editor } from "../editor";
import { Outcome } from "../outcome";
import { hrefOf } from "../routes";
import type { Dataset, Query } from "../sparql";
import { keep, recall } from "../store";
import { History } from "./history";

export class Panel {
  readonly editor: Editor;
  readonly outcome: Outcome;
  /** Called after each change of the text. */
  onChange = (): void => {};
  readonly #kind: "query" | "update";
  readonly #history: History;
  readonly #graphs = element("code");
  readonly #datasetBar = element("div", { className: "dataset", role: "group", ariaLabel: "Dataset" });
  #dataset: Dataset = {};
  /** The text of a link, until it is run. While the editor has just that, it is not the user's own. */
  #linked: string | undefined;

  constructor(kind: "query" | "update", example: string, keys: Record<string, () => void>) {
    this.#kind = kind;
    this.#history = new History(kind === "query" ? "queries" : "updates");
    this.outcome = new Outcome(byId(`${kind}-outcome`, HTMLElement));
    // A tab has its own text. A new one begins with the last that was typed in any.
    const { sparql, ...dataset } = recall<Query>(kind) ?? recall<Query>(kind, "localStorage") ?? { sparql: example };
    const host = byId(`${kind}-editor`, HTMLElement);
    this.editor = new Editor(host, byId(`${kind}-title`, HTMLElement).textContent, sparql, keys);
    this.editor.onChange = () => {
      this.#keep();
      this.onChange();
    };
    const drop = button("Remove", () => this.#setDataset({}), "quiet");
    this.#datasetBar.append(element("small", {}, "Dataset"), this.#graphs, drop);
    host.after(this.#datasetBar);
    this.#linked = recall(`linked ${kind}`);
    this.#setDataset(dataset);
    this.#sayIfLinked();
    const history = button("History", () => this.#history.show((query) => this.open(query)), "quiet");
    const link = copyButton("Copy link", () => {
      return new URL(hrefOf("workbench", { [kind]: this.editor.text, ...this.#dataset }), location.href).href;
    });
    byId(`${kind}-actions`, HTMLElement).append(history, link);
  }

  get query(): Query {
    return { sparql: this.editor.text, ...this.#dataset };
  }

  /** The text that it replaces goes into the history. */
  open({ sparql, ...dataset }: Query, isFromLink = false): void {
    if (sparql !== this.editor.text && !this.#isLinked) this.#history.add(this.query);
    this.#linked = isFromLink ? sparql : undefined;
    this.editor.text = sparql;
    this.#setDataset(dataset);
    this.#sayIfLinked();
  }

  /** Runs the text, and tells how it went at or beside the editor. Resolves to whether it went well. */
  async attempt(operation: (query: Query) => Promise<unknown>): Promise<boolean> {
    const { query, editor } = this;
    this.#linked = undefined;
    this.#keep();
    editor.clearFault();
    const showInEditor = (error: unknown): boolean =>
      editor.text === query.sparql && editor.showFault(messageOf(error));
    const wentWell = await this.outcome.of(operation(query), showInEditor);
    if (wentWell) this.#history.add(query);
    return wentWell;
  }

  /** The text stays in this tab, since logging in as another client is often the way to run it. */
  forget(): void {
    this.#history.clear();
    this.outcome.set("");
    keep(this.#kind, undefined, "localStorage");
  }

  #setDataset(dataset: Dataset): void {
    const { "default-graph-uri": defaults = [], "named-graph-uri": named = [] } = dataset;
    const clauses = [...defaults.map((iri) => `FROM <${iri}>`), ...named.map((iri) => `FROM NAMED <${iri}>`)];
    this.#dataset = clauses.length > 0 ? dataset : {};
    this.#datasetBar.hidden = clauses.length === 0;
    setText(this.#graphs, clauses.join(" "));
    this.#keep();
  }

  #keep(): void {
    keep(this.#kind, this.query);
    keep(`linked ${this.#kind}`, this.#linked);
    if (!this.#isLinked) keep(this.#kind, this.query, "localStorage");
  }

  get #isLinked(): boolean {
    return this.editor.text === this.#linked;
  }

  #sayIfLinked(): void {
    this.outcome.set(this.#isLinked && this.#kind === "update" ? "This came from a link, and has not been sent" : "");
  }
}
