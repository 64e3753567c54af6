// The fields of a definition's members: an editor for each text of SPARQL or Turtle, and JSON for all the others.

import { button, element, messageOf } from "../dom";
import { Editor } from "../editor";
import { isObject, parseExactly, pretty } from "./json";
import type { Members, TextMember } from "./kind";

const withPlainLineEnds = (text: string): string => text.replace(/\r\n?/g, "\n");

export class Fields {
  readonly dom: HTMLElement;
  /** Called whenever `isEdited` may have changed. */
  onEdit = (): void => {};
  readonly #text: TextMember | undefined;
  readonly #save: () => void;
  readonly #hosts = element("div", { className: "texts" });
  readonly #settings = element("textarea", { spellcheck: false, autocapitalize: "off" });
  readonly #hint = element("small", {}, 'A stored secret stands as { "keep": true }, until you replace or remove it.');
  readonly #add = button("", () => this.#addEditor().focus());
  readonly #editors: Editor[] = [];
  /** The texts as they were given. An editor changes their line ends, which must not count as an edit. */
  #given: string[] = [];
  /** What the fields held when they were last filled. */
  #filled = "";

  constructor(text: TextMember | undefined, save: () => void) {
    this.#text = text;
    this.#save = save;
    this.#add.textContent = `Add ${text?.isList ? "a" : "the"} ${text?.label.toLowerCase()}`;
    const settings = element("label", {}, "Settings in JSON", this.#settings);
    this.dom = element("div", { className: "members" }, this.#hosts, text ? this.#add : "", settings, this.#hint);
    this.#settings.oninput = () => this.onEdit();
    this.#settings.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) save();
    };
    this.#filled = this.content;
  }

  /** A text that changes with every edit. */
  get content(): string {
    return JSON.stringify([this.#settings.value, ...this.#editors.map((editor) => editor.text)]);
  }

  get isEdited(): boolean {
    return this.content !== this.#filled;
  }

  /** Takes `content` as what is stored. */
  settle(content: string): void {
    this.#filled = content;
  }

  /** An editor that is still needed stays, and so keeps the focus. */
  fill(members: Members): void {
    const { [this.#text?.member ?? ""]: given = [], ...settings } = members;
    this.#given = [given].flat().map(String);
    this.#removeEditors(this.#given.length);
    for (const [index, text] of this.#given.entries()) {
      const editor = this.#editors[index] ?? this.#addEditor();
      if (editor.text !== withPlainLineEnds(text)) editor.text = text;
    }
    this.#settings.value = pretty(settings);
    this.#hint.hidden = !this.#settings.value.includes('"keep": true');
    this.#filled = this.content;
    this.onEdit();
  }

  /** An empty editor gives nothing. */
  read(): Members {
    let settings: unknown;
    try {
      settings = parseExactly(this.#settings.value.trim() || "{}");
    } catch (error) {
      throw new Error(`the settings are not JSON: ${messageOf(error)}`);
    }
    if (!isObject(settings)) throw new Error("the settings must be a JSON object, in braces");
    const asGiven = ({ text }: Editor): string => this.#given.find((it) => withPlainLineEnds(it) === text) ?? text;
    const texts = this.#editors.map(asGiven).filter((text) => text.trim());
    if (!this.#text || texts.length === 0) return settings;
    const { member, isList } = this.#text;
    if (member in settings) throw new Error(`"${member}" is given twice: in its editor, and in the settings`);
    return { [member]: isList ? texts : texts[0], ...settings };
  }

  /** Marks the place that the broker's message names, if that is in an editor. */
  showFault(message: string): void {
    for (const editor of this.#editors) editor.clearFault();
    const [, within = "", place] = /^(.*?)(line \d+, column \d+.*)/s.exec(message) ?? [];
    const number = Number(/\brule (\d+)/.exec(within)?.[1] ?? 1);
    const isOther = /"(\w+)"|until/.test(within) && !within.includes(`"${this.#text?.member}"`);
    if (place && !isOther) this.#editors.filter((editor) => editor.text.trim())[number - 1]?.showFault(place);
  }

  destroy(): void {
    this.#removeEditors(0);
    this.#filled = this.content;
  }

  #removeEditors(kept: number): void {
    for (const editor of this.#editors.splice(kept)) editor.destroy();
    for (const host of [...this.#hosts.children].slice(kept)) host.remove();
    this.#add.hidden = this.#editors.length > 0 && !this.#text?.isList;
  }

  #addEditor(): Editor {
    const label = `${this.#text?.label}${this.#text?.isList ? ` ${this.#editors.length + 1}` : ""}`;
    const host = element("div", { className: "editor" });
    this.#hosts.append(element("div", {}, element("b", {}, label), host));
    const editor = new Editor(host, label, "", { "Mod-Enter": this.#save });
    editor.onChange = () => this.onEdit();
    this.#editors.push(editor);
    this.#add.hidden = !this.#text?.isList;
    return editor;
  }
}
