// The form in which a definition is made or edited.
//
// Invariant: `#etag` names the version that the fields began from, and a save replaces no other unless the user has seen
// the difference. Fields that have not been edited follow the stored version.

import { button, element, messageOf, report } from "../dom";
import { hasStatus } from "../http";
import { confirmed, listing, panel } from "../parts";
import { ignoreRepeatedPresses } from "../update";
import { Fields } from "./fields";
import type { Example, Kind, Meaning, Members } from "./kind";
import { type Address, type DryRun, membersOf, put, tryPut, type Version } from "./requests";
import { meaningsOf } from "./schema";

const LONGEST_VALUE = 600;

function differencesOf({ differences }: DryRun): HTMLElement {
  type Difference = DryRun["differences"][number];
  const shown = (value: unknown, secret?: true): HTMLElement => {
    const text = secret ? "a secret" : typeof value === "string" ? value : JSON.stringify(value ?? null);
    return element("code", {}, text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text);
  };
  const columns = [
    { title: "Member", cell: ({ member }: Difference) => member },
    { title: "Stored", cell: ({ from, secret }: Difference) => shown(from, secret) },
    { title: "Yours", cell: ({ to, secret }: Difference) => shown(to, secret) },
  ];
  return listing("Differences", columns, differences);
}

/** What the user should know before a change. */
function warningsOf({ discards, ownedByAnother }: DryRun): string[] {
  return [
    discards ? `This discards ${discards}.` : [],
    ownedByAnother ? "It is another client's, and may become yours, to run with your rights." : [],
  ].flat();
}

function referenceOf(kind: Kind): HTMLElement {
  const details = element("details", { className: "reference" }, element("summary", {}, "What the settings can have"));
  const body = details.appendChild(element("div"));
  details.ontoggle = async () => {
    const columns = [
      { title: "Member", cell: ({ member }: Meaning) => element("code", {}, member) },
      { title: "Meaning", cell: ({ text }: Meaning) => text },
    ];
    const table = meaningsOf(kind).then((all) =>
      listing(
        "Members",
        columns,
        all.filter((it) => it.member !== kind.text?.member),
      ),
    );
    body.replaceChildren(await table.catch(messageOf));
  };
  return details;
}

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
    const card = panel("Definition", [], body, referenceOf(kind), this.#conflict, footer);
    this.dom = element(
      "div",
      { className: "stack", hidden: !isNew },
      card,
      kind.tool?.(() => this.#fields.read()) ?? "",
    );
    ignoreRepeatedPresses(card);
  }

  get isEdited(): boolean {
    return this.#fields.isEdited;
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

  async #fill({ status, etag }: Version, signal: AbortSignal, isStillWanted = () => true): Promise<void> {
    const members = await membersOf(this.#kind, status, signal);
    if (!isStillWanted()) return;
    this.#fields.fill(members);
    this.#etag = etag;
    [this.dom.hidden, this.#conflict.hidden] = [this.#kind.isReadOnly?.(status) ?? false, true];
  }

  #discard(): void {
    report(this.#outcome, "");
    if (this.#latest)
      this.#fill(this.#latest, new AbortController().signal).catch((error) => report(this.#outcome, error));
  }

  /** The tag to replace, or `undefined` if the user would rather not. */
  async #agree(address: Address, members: Members, overwrites: boolean): Promise<string | null | undefined> {
    if (!this.#etag) return this.#etag;
    const run = await tryPut(address, members, overwrites ? undefined : this.#etag);
    const warnings = warningsOf(run).map((text) => element("p", {}, text));
    if (overwrites && run.etag === null)
      warnings.push(element("p", {}, "It has been deleted, and would be made again."));
    const needsConsent = overwrites || warnings.length > 0;
    const [question, verb] = overwrites
      ? ["Overwrite the stored version?", "Overwrite"]
      : ["Save this change?", "Save"];
    return !needsConsent || (await confirmed(question, verb, ...warnings, differencesOf(run))) ? run.etag : undefined;
  }

  async #save(overwrites = false): Promise<void> {
    if (this.#isSaving) return;
    this.#isSaving = true;
    const address = { kind: this.#kind, name: this.#name.value.trim() };
    try {
      report(this.#outcome, "Saving");
      const [members, content] = [this.#fields.read(), this.#fields.content];
      const etag = await this.#agree(address, members, overwrites);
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
      report(this.#outcome, "Saved");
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
