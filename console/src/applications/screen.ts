// The screen of the profiles that the broker serves.

import { byId, element, report } from "../dom";
import { hasStatus, request } from "../http";
import type { ResultsPane } from "../results/pane";
import type { Screen } from "../routes";
import { keep, recall } from "../store";
import type { Prefixes } from "../terms";
import { type Entry, forgetForms, formOf } from "./forms";

interface Profile {
  namespaces?: Prefixes;
  queries?: Record<string, Entry>;
  updates?: Record<string, Entry>;
}

const HEADINGS = [
  ["queries", "Queries"],
  ["updates", "Updates"],
] as const;

class Applications {
  readonly #results: ResultsPane;
  readonly #choice = byId("profile", HTMLSelectElement);
  readonly #operations = byId("operations", HTMLElement);
  readonly #output = byId("applications-outcome", HTMLElement);

  constructor(results: ResultsPane) {
    this.#results = results;
    this.#choice.onchange = () => this.#showChosen();
  }

  /** Forms that are there already are kept, with their outcomes. */
  async open(): Promise<void> {
    if (this.#operations.hasChildNodes()) return;
    report(this.#output, "");
    try {
      const profiles = await request<{ name: string }[]>({ path: "jsap" }).catch((error) => {
        if (hasStatus(error, 404)) return [];
        throw error;
      });
      this.#choice.replaceChildren(
        ...profiles.map(({ name }) => new Option(name, name, false, name === recall("profile"))),
      );
      this.#choice.hidden = profiles.length === 0;
      byId("no-profiles", HTMLElement).hidden = profiles.length > 0;
      if (profiles.length > 0) await this.#showChosen();
    } catch (error) {
      report(this.#output, error);
    }
  }

  clear(): void {
    forgetForms();
    this.#choice.hidden = true;
    this.#operations.replaceChildren();
  }

  async #showChosen(): Promise<void> {
    const jsap = this.#choice.value;
    keep("profile", jsap);
    this.#operations.replaceChildren();
    report(this.#output, "");
    try {
      const profile = await request<Profile>({ path: `jsap/${encodeURIComponent(jsap)}` });
      if (jsap === this.#choice.value) this.#operations.replaceChildren(...this.#sectionsOf(jsap, profile));
    } catch (error) {
      report(this.#output, error);
    }
  }

  #sectionsOf(jsap: string, profile: Profile): HTMLElement[] {
    const prefixes = profile.namespaces ?? {};
    return HEADINGS.flatMap(([kind, heading]) => {
      const entries = Object.entries(profile[kind] ?? {});
      const forms = entries.map(([id, entry]) => formOf({ ...entry, jsap, kind, id, prefixes }, this.#results));
      const header = element("header", {}, element("h2", {}, heading));
      return forms.length > 0 ? element("section", { className: "card", ariaLabel: heading }, header, ...forms) : [];
    });
  }
}

export function applicationsScreen(results: ResultsPane): Screen {
  const applications = new Applications(results);
  return {
    name: "applications",
    link: { title: "Applications" },
    panes: [byId("applications", HTMLElement), results.dom],
    show: () => applications.open(),
    forget: () => applications.clear(),
  };
}
