// A form for one operation of a JSAP. The broker makes terms of the values, so no SPARQL is put together here.

import { button, element, report } from "../dom";
import { jsonCall } from "../http";
import type { ResultsPane } from "../results/pane";
import { type Prefixes, shorten, XSD } from "../terms";
import { ignoreRepeatedPresses, update } from "../update";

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
  /** What to send. An untouched field gives nothing, so the broker uses the default as it is, or asks for a value. */
  read(): unknown;
}

const EXAMPLES: Record<string, string> = {
  IRI: "prefix:name or https://…",
  boolean: "true or false",
  "xsd:boolean": "true or false",
  "xsd:date": "2030-12-31",
  "xsd:dateTime": "2030-12-31T12:00:00Z",
};

function kindOf({ type, datatype, language, value }: ForcedBinding, prefixes: Prefixes): string {
  if (type === "uri") return "IRI";
  if (type === "bnode") return "blank node";
  if (language) return `text @${language}`;
  if (datatype) return shorten(datatype, prefixes).replace(/^xsd:string$/, "text");
  const isPlain = (type ?? "literal") === "literal";
  return isPlain && (typeof value === "number" || typeof value === "boolean") ? typeof value : "text";
}

/** A binding without a datatype keeps the kind of its default. A whole term says so, and keeps every digit. */
function valueFor(kind: string, text: string): unknown {
  if (kind !== "number" && kind !== "boolean") return text;
  const datatype = kind === "boolean" ? kind : text.includes(".") ? "decimal" : "integer";
  return { type: "literal", value: text, datatype: `${XSD}${datatype}` };
}

/** Only text may be empty, or have several lines. An input has no name, since that would hide a member of its form. */
function fieldOf(name: string, binding: ForcedBinding, prefixes: Prefixes): Field {
  const kind = kindOf(binding, prefixes);
  const value = String(binding.value ?? "");
  const input = /^text( |$)/.test(kind)
    ? element("textarea", { value, rows: 1 })
    : element("input", { value, required: true, spellcheck: false, placeholder: EXAMPLES[kind] ?? "" });
  const label = element("label", {}, element("span", {}, `${name} `, element("small", {}, kind)), input);
  let isTouched = false;
  input.oninput = () => {
    isTouched = true;
  };
  return { name, input, label, read: () => (isTouched ? valueFor(kind, input.value) : undefined) };
}

export function formOf(operation: Operation, results: ResultsPane): HTMLElement {
  const { jsap, kind, id, sparql, prefixes, forcedBindings = {} } = operation;
  const fields = Object.entries(forcedBindings).map(([name, binding]) => fieldOf(name, binding, prefixes));
  const labels = fields.map(({ label }) => label);
  const form = element("form", { ariaLabel: id }, element("pre", { tabIndex: 0 }, sparql), ...labels);
  const output = element("output");

  const path = ["jsap", jsap, kind, id].map(encodeURIComponent).join("/");
  const source = (bindings: object) => ({
    title: [id, ...fields.map(({ input }) => input.value)].join(" · "),
    subject: { jsap, id, bindings },
    prefixes,
  });
  const attempt = async (act: (bindings: object) => Promise<unknown>): Promise<void> => {
    if (!form.reportValidity()) return;
    report(output, "");
    const bindings = Object.fromEntries(fields.map(({ name, read }) => [name, read()]));
    report(output, (await act(bindings).catch((error) => error)) ?? "");
  };
  const send = (bindings: object) => update(jsonCall(path, { bindings }));
  const subscribe = (bindings: object) => results.show(source(bindings));
  const run = (bindings: object) => results.show({ ...source(bindings), once: true });

  const isQuery = kind === "queries";
  const submit = element("button", { className: "primary" }, isQuery ? "Subscribe" : "Send update");
  form.append(element("footer", {}, submit, isQuery ? button("Run once", () => attempt(run)) : "", output));
  ignoreRepeatedPresses(form);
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
