// A form for one operation of a JSAP. The broker makes terms of the values, so no SPARQL is put together here.

import { button, element, report } from "./dom";
import type { Call } from "./http";
import { type ResultsPane, update } from "./results";
import { type Prefixes, shorten } from "./terms";

interface ForcedBinding {
  type?: string;
  datatype?: string;
  language?: string;
  value?: unknown;
}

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

interface Field {
  name: string;
  input: HTMLInputElement | HTMLTextAreaElement;
  label: HTMLElement;
}

const EXAMPLES: Record<string, string> = {
  IRI: "prefix:name or https://…",
  "xsd:boolean": "true or false",
  "xsd:date": "2030-12-31",
  "xsd:dateTime": "2030-12-31T12:00:00Z",
};

function kindOf({ type, datatype, language }: ForcedBinding, prefixes: Prefixes): string {
  if (type === "uri") return "IRI";
  if (type === "bnode") return "blank node";
  if (language) return `text @${language}`;
  return datatype ? shorten(datatype, prefixes).replace(/^xsd:string$/, "text") : "text";
}

/** Only text may be empty, or have several lines. An input has no name, since that would hide a member of its form. */
function fieldOf(name: string, binding: ForcedBinding, prefixes: Prefixes): Field {
  const kind = kindOf(binding, prefixes);
  const value = String(binding.value ?? "");
  const input = /^text( |$)/.test(kind)
    ? element("textarea", { value, rows: 1 })
    : element("input", { value, required: true, spellcheck: false, placeholder: EXAMPLES[kind] ?? "" });
  const label = element("label", {}, element("span", {}, `${name} `, element("small", {}, kind)), input);
  return { name, input, label };
}

export function formOf(operation: Operation, results: ResultsPane): HTMLElement {
  const { jsap, kind, id, sparql, prefixes, forcedBindings = {} } = operation;
  const fields = Object.entries(forcedBindings).map(([name, binding]) => fieldOf(name, binding, prefixes));
  const labels = fields.map(({ label }) => label);
  const form = element("form", { ariaLabel: id }, element("pre", { tabIndex: 0 }, sparql), ...labels);
  const output = element("output");

  const path = ["jsap", jsap, kind, id].map(encodeURIComponent).join("/");
  const callWith = (bindings: object): Call => ({
    path,
    body: { type: "application/json", text: JSON.stringify({ bindings }) },
  });
  const sourceWith = (bindings: object) => ({ title: [id, ...Object.values(bindings)].join(" · "), sparql, prefixes });
  const attempt = async (act: (bindings: object) => Promise<unknown>): Promise<void> => {
    if (!form.reportValidity()) return;
    report(output, "");
    const bindings = Object.fromEntries(fields.map(({ name, input }) => [name, input.value]));
    report(output, (await act(bindings).catch((error) => error)) ?? "");
  };
  const send = (bindings: object) => update(callWith(bindings));
  const subscribe = (bindings: object) => results.subscribe(sourceWith(bindings), { jsap, id, bindings });
  const run = (bindings: object) => results.query(sourceWith(bindings), callWith(bindings));

  const isQuery = kind === "queries";
  const submit = element("button", { className: "primary" }, isQuery ? "Subscribe" : "Send update");
  form.append(element("footer", {}, submit, isQuery ? button("Run once", () => attempt(run)) : "", output));
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(isQuery ? subscribe : send);
  };
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    submit.click();
  };
  const variables = element("span", { className: "hint" }, Object.keys(forcedBindings).join(", "));
  return element("details", {}, element("summary", {}, element("b", {}, id), variables), form);
}
