// One stored definition: its state, what can be done with it, its results, and its form.

import { button, element, report, setState } from "../dom";
import { hasStatus, send } from "../http";
import { confirmed, panel, redraw } from "../parts";
import { poll } from "../poll";
import { hrefOf } from "../routes";
import type { Form } from "./form";
import { toneOf } from "./kind";
import { type Address, membersOf, pathOf, put, read, remove, type Version } from "./requests";

export class View {
  readonly dom: HTMLElement;
  readonly #address: Address;
  readonly #form: Form;
  readonly #left: AbortSignal;
  readonly #onChange: () => void;
  readonly #refresh: () => void;
  readonly #state = element("span", { role: "status" });
  readonly #run = button("", () => this.#act("Running", "Done", (version) => this.#runNow(version)));
  readonly #retry = button("Try again", () =>
    this.#act("Trying", "Started again", (version) => this.#putAgain(version)),
  );
  readonly #delete = button("Delete", () => this.#confirmDeletion());
  readonly #trouble = element("output");
  readonly #outcome = element("output");
  readonly #details = element("div");
  readonly #results = element("div", { className: "stack" });
  #version: Version | undefined;
  #resultsShown = new AbortController();
  #isBusy = false;

  /** `onChange` is called when the list has something new to show. */
  constructor(address: Address, form: Form, left: AbortSignal, onChange: () => void) {
    this.#address = address;
    this.#form = form;
    this.#left = left;
    this.#onChange = onChange;
    const actions = element("div", { className: "actions" }, this.#run, this.#retry, this.#delete);
    const status = panel(address.name, [this.#state, actions], this.#trouble, this.#outcome, this.#details);
    status.ariaLabel = "Status";
    this.dom = element("div", { className: "stack" }, status, this.#results, form.dom);
    this.#run.hidden = this.#retry.hidden = this.#delete.hidden = true;
    this.#refresh = poll(left, {
      read: (signal) => this.#read(signal),
      show: (it) => this.#show(it),
      fail: (it) => this.#fail(it),
    });
    form.onSave = () => this.#changed();
  }

  async #read(signal: AbortSignal): Promise<Version> {
    const { saves } = this.#form;
    const version = await read(this.#address, signal);
    if (saves === this.#form.saves) await this.#form.follow(version, signal);
    return version;
  }

  #show(version: Version): void {
    const [{ kind }, { status, etag }, before] = [this.#address, version, this.#version];
    const isReadOnly = kind.isReadOnly?.(status) ?? false;
    this.#version = version;
    setState(this.#state, status.state, toneOf(status));
    report(this.#trouble, status.error ? new Error(status.error) : "");
    this.#run.textContent = kind.run?.(status)?.label ?? "";
    this.#run.hidden = !this.#run.textContent;
    this.#retry.hidden = isReadOnly || !status.error || !kind.isRetriedByPut?.(status);
    this.#delete.hidden = isReadOnly;
    redraw(this.#details, ...kind.details(status));
    if (etag !== before?.etag || (status.state === "paused") !== (before.status.state === "paused")) {
      this.#clearResults();
      this.#results.append(kind.results?.(status, AbortSignal.any([this.#left, this.#resultsShown.signal])) ?? "");
    }
  }

  #fail(error: unknown): void {
    setState(this.#state, hasStatus(error, 404) ? "absent" : "unknown", "plain");
    report(this.#trouble, error);
    this.#run.hidden = this.#retry.hidden = this.#delete.hidden = true;
    this.#version = undefined;
    this.#details.replaceChildren();
    this.#clearResults();
  }

  #clearResults(): void {
    this.#resultsShown.abort();
    this.#resultsShown = new AbortController();
    this.#results.replaceChildren();
  }

  #changed(): void {
    this.#refresh();
    this.#onChange();
  }

  async #act(during: string, after: string, work: (version: Version) => Promise<unknown>): Promise<void> {
    if (this.#isBusy || !this.#version) return;
    this.#isBusy = true;
    report(this.#outcome, during);
    report(
      this.#outcome,
      await work(this.#version).then(
        () => after,
        (error) => error,
      ),
    );
    this.#isBusy = false;
    this.#changed();
  }

  #runNow({ status }: Version): Promise<Response> {
    return send({ path: pathOf(this.#address, this.#address.kind.run?.(status)?.route), method: "POST" });
  }

  async #putAgain(version: Version): Promise<void> {
    const members = await membersOf(this.#address.kind, version, this.#left);
    await put(this.#address, members, version.etag);
  }

  /** It deletes the version that was shown, also while a run is under way. */
  async #confirmDeletion(): Promise<void> {
    const [{ kind, name }, version] = [this.#address, this.#version];
    if (!version || !(await confirmed(`Delete ${name}?`, "Delete", element("p", {}, kind.deletion)))) return;
    try {
      await remove(this.#address, version.etag);
      this.#form.destroy();
      if (!this.#left.aborted) location.replace(hrefOf("definitions"));
    } catch (error) {
      report(this.#outcome, error);
    }
  }
}
