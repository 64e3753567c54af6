// A form for one operation of a JSAP. The broker makes terms of the values, so no SPARQL is put together here.

import { button, element } from "../dom";
import { jsonCall } from "../http";
import { Outcome } from "../outcome";
import { sparqlNodes } from "../render";
import type { ResultsPane } from "../results/pane";
import { keep, recall } from "../store";
import type { Prefixes } from "../terms";
import { ignoreRepeatedPresses, update } from "../update";
import { type ForcedBinding, fieldOf } from "./fields";

const LONGEST_IN_TITLE = 60;

export interface Entry {
  sparql: string;
  forcedBindings?: Record<string, ForcedBinding>;
}

export interface Operation extends Entry {
  jsap: string;
  kind: "queries" | "updates";
  id: string;
  prefixes: Prefixes;
}

/** The state of each form, by the path of its operation. */
type Kept = Record<string, { typed: [string, string][]; open: boolean }>;

export function forgetForms(): void {
  keep("forms", undefined);
}

export function formOf(operation: Operation, results: ResultsPane): HTMLElement {
  const { jsap, kind, id, sparql, prefixes, forcedBindings = {} } = operation;
  const path = ["jsap", jsap, kind, id].map(encodeURIComponent).join("/");
  const kept = recall<Kept>("forms")?.[path];
  const typed = new Map(kept?.typed);
  const fields = Object.entries(forcedBindings).map(([name, binding]) => fieldOf(name, binding, prefixes, typed));
  const labels = fields.map(({ label }) => label);
  const form = element("form", { ariaLabel: id }, element("pre", { tabIndex: 0 }, ...sparqlNodes(sparql)), ...labels);
  const outcome = new Outcome(element("output"));

  const attempt = (act: (bindings: object) => Promise<unknown>): void => {
    if (form.reportValidity()) outcome.of(act(Object.fromEntries(fields.map(({ name, read }) => [name, read()]))));
  };
  const send = (bindings: object) => update(jsonCall(path, { bindings }));
  const show = (once: boolean) => (bindings: object) => {
    const title = [id, ...fields.map(({ input }) => input.value.slice(0, LONGEST_IN_TITLE))].join(" · ");
    return results.show({ title, subject: { jsap, id, bindings }, prefixes, once });
  };

  const isQuery = kind === "queries";
  const submit = element("button", { className: "primary" }, isQuery ? "Subscribe" : "Send update");
  const run = isQuery ? button("Run once", () => attempt(show(true))) : "";
  form.append(element("footer", {}, submit, run, outcome.dom));
  ignoreRepeatedPresses(form);
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(isQuery ? show(false) : send);
  };
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    submit.click();
  };
  const variables = element("span", { className: "hint" }, fields.map(({ name }) => name).join(", "));
  const summary = element("summary", {}, element("b", {}, id), " ", variables);
  const details = element("details", { open: kept?.open ?? false }, summary, form);
  details.oninput = details.ontoggle = () => {
    keep("forms", { ...recall<Kept>("forms"), [path]: { typed: [...typed], open: details.open } });
  };
  return details;
}
