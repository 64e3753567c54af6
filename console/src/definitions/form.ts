// The form in which a definition is made or edited.
//
// Invariant: `#etag` names the version that the fields began from, and a save replaces no other unless the user has seen
// the difference. Fields that have not been edited follow the stored version.

import { button, element, messageOf, report } from "../dom";
import { hasStatus } from "../http";
import { panel } from "../parts";
import { ignoreRepeatedPresses } from "../update";
import { agreedTag } from "./consent";
import { Fields } from "./fields";
import type { Example, Kind } from "./kind";
import { referenceOf } from "./reference";
import { type Address, membersOf, put, type Version } from "./requests";

const UNSAVED = "Unsaved changes";

export class Form {
  readonly dom: HTMLElement;
  /** Called after each save. */
  onSave = (_address: Address): void => {};
  readonly #kind: Kind;
  readonly #name = element("input", { spellcheck: false, autocapitalize: "off" });
  readonly #fields: Fields;
  readonly #outcome = element("output");
  readonly #conflict = element("div", { className: "notice", role: "alert", hidden: true });
  /** It is `null` for a new definition, and `undefined` until a stored one has been read. */
  #etag: string | null | undefined;
  #isSaving = false;
  #saves = 0;
  #latest: Version | undefined;

  /** `start` is the name of a stored definition, or the example for a new one. */
  constructor(kind: Kind, start: string | Example) {
    const isNew = typeof start !== "string";
    this.#kind = kind;
    this.#name.value = isNew ? "" : start;
    this.#fields = new Fields(kind.text, () => this.#save());
    this.#fields.onEdit = () => {
      // A failure stays while it is being mended.
      if (!this.#outcome.classList.contains("failed")) report(this.#outcome, this.isEdited ? UNSAVED : "");
    };
    if (isNew) {
      this.#fields.fill(start.members);
      this.#etag = null;
    }
    this.#name.onkeydown = ({ key }) => key !== "Enter" || this.#save();
    this.#conflict.append(
      "Someone has changed or deleted this since you began to edit it. Your text is still here.",
      button("Compare and overwrite", () => this.#save(true)),
      button("Discard my changes", () => this.#discard()),
    );
    const save = button(isNew ? "Create" : "Save", () => this.#save(), "primary");
    const name = element("label", { hidden: !isNew }, "Name", this.#name);
    const body = element("div", { className: "body" }, name, this.#fields.dom);
    const footer = element(
      "footer",
      {},
      save,
      button("Revert", () => (isNew ? this.#fields.fill(start.members) : this.#discard())),
      this.#outcome,
    );
    const card = panel("Definition", [], body, this.#conflict, footer, referenceOf(kind));
    this.dom = element(
      "div",
      { className: "stack", hidden: !isNew },
      card,
      kind.tool?.(() => this.#fields.read()) ?? "",
    );
    ignoreRepeatedPresses(card);
  }

  get isEdited(): boolean {
    return this.#fields.isEdited || (this.#etag === null && this.#name.value !== "");
  }

  /** It changes with each save. A version that was asked for before one is out of date. */
  get saves(): number {
    return this.#saves;
  }

  /** Takes note of the version that is stored now. */
  async follow(version: Version, signal: AbortSignal): Promise<void> {
    this.#latest = version;
    if (version.etag === this.#etag || version.etag === null || this.#isSaving) return;
    if (this.isEdited) this.#conflict.hidden = false;
    else await this.#fill(version, signal, () => !this.isEdited && !this.#isSaving);
  }

  destroy(): void {
    this.#fields.destroy();
  }

  async #fill(version: Version, signal: AbortSignal, isStillWanted = () => true): Promise<void> {
    const members = await membersOf(this.#kind, version, signal);
    if (!isStillWanted()) return;
    this.#fields.fill(members);
    this.#etag = version.etag;
    [this.dom.hidden, this.#conflict.hidden] = [this.#kind.isReadOnly?.(version.status) ?? false, true];
  }

  #discard(): void {
    report(this.#outcome, "");
    if (this.#latest)
      this.#fill(this.#latest, new AbortController().signal).catch((error) => report(this.#outcome, error));
  }

  async #save(overwrites = false): Promise<void> {
    if (this.#isSaving) return;
    this.#isSaving = true;
    const address = { kind: this.#kind, name: this.#name.value.trim() };
    try {
      report(this.#outcome, "Saving");
      const [members, content] = [this.#fields.read(), this.#fields.content];
      const etag = this.#etag && (await agreedTag(address, members, overwrites ? undefined : this.#etag));
      if (etag === undefined) return report(this.#outcome, "Not saved");
      this.#latest = await put(address, members, etag);
      this.#etag = this.#latest.etag;
      this.#saves++;
      this.#conflict.hidden = true;
      // Filling the fields again takes any new secret off the screen.
      const hasSecrets = Boolean(this.#latest.status.withheld?.length);
      this.#fields.settle(content);
      this.#fields.showFault("");
      if (hasSecrets) await this.#fill(this.#latest, new AbortController().signal, () => !this.isEdited);
      report(this.#outcome, this.isEdited ? UNSAVED : "Saved");
      this.onSave(address);
    } catch (error) {
      if (hasStatus(error, 412) && this.#etag) this.#conflict.hidden = false;
      report(this.#outcome, hasStatus(error, 412) && this.#etag ? new Error("Not saved") : error);
      this.#fields.showFault(messageOf(error));
    } finally {
      this.#isSaving = false;
    }
  }
}
