// The field for one forced binding of a JSAP. What is typed into it outlasts a reload.

import { element } from "../dom";
import { type Prefixes, shorten, XSD } from "../terms";

export interface ForcedBinding {
  type?: unknown;
  datatype?: unknown;
  language?: unknown;
  "xml:lang"?: unknown;
  value?: unknown;
}

export interface Field {
  name: string;
  input: HTMLInputElement | HTMLTextAreaElement;
  label: HTMLElement;
  /** What to send. An untouched field gives nothing, so the broker uses the default as it is, or asks for a value. */
  read(): unknown;
}

/** What has been typed into a form, by the names of its bindings. */
export type Typed = Map<string, string>;

const EXAMPLES: Record<string, string> = {
  IRI: "prefix:name or https://…",
  boolean: "true or false",
  "xsd:boolean": "true or false",
  "xsd:date": "2030-12-31",
  "xsd:dateTime": "2030-12-31T12:00:00Z",
};

const filled = (member: unknown): string => (typeof member === "string" ? member : "");

/** It must agree with `Shape::of` in the broker's `jsap/binding.rs`. */
function kindOf(binding: ForcedBinding, prefixes: Prefixes): string {
  const type = filled(binding.type) || "literal";
  const language = filled(binding.language) || filled(binding["xml:lang"]);
  const isLiteral = type.toLowerCase() === "literal";
  if (/^[ui]ri$/i.test(type)) return "IRI";
  if (type.toLowerCase() === "bnode") return "blank node";
  if (isLiteral && language) return `text @${language}`;
  const datatype = (isLiteral ? filled(binding.datatype) : type).replace(/^<(.*)>$/, "$1");
  if (datatype) return shorten(datatype, prefixes).replace(/^xsd:string$/, "text");
  return typeof binding.value === "number" || typeof binding.value === "boolean" ? typeof binding.value : "text";
}

/** A binding without a datatype keeps the kind of its default. A whole term says so, and keeps every digit. */
function valueFor(kind: string, text: string): unknown {
  if (kind !== "number" && kind !== "boolean") return text;
  const datatype = kind === "boolean" ? kind : text.includes(".") ? "decimal" : "integer";
  return { type: "literal", value: text, datatype: `${XSD}${datatype}` };
}

/** A default may be a whole term. */
function defaultOf({ value }: ForcedBinding): string {
  return String((value instanceof Object && "value" in value ? value.value : value) ?? "");
}

/** Only text may be empty, or have several lines. An input has no name, since that would hide a member of its form. */
export function fieldOf(declared: string, binding: ForcedBinding, prefixes: Prefixes, typed: Typed): Field {
  const name = declared.replace(/^[?$]+/, "");
  const kind = kindOf(binding, prefixes);
  const value = typed.get(name) ?? defaultOf(binding);
  const input = /^text( |$)/.test(kind)
    ? element("textarea", { value, rows: 1 })
    : element("input", { value, required: true, spellcheck: false, placeholder: EXAMPLES[kind] ?? "" });
  const label = element("label", {}, element("span", {}, `${name} `, element("small", {}, kind)), input);
  input.oninput = () => typed.set(name, input.value);
  return { name, input, label, read: () => (typed.has(name) ? valueFor(kind, input.value) : undefined) };
}
