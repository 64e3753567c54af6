// RDF terms that other libraries understand: https://rdf.js.org/data-model-spec/

import type * as RDF from "@rdfjs/types";

export const XSD = "http://www.w3.org/2001/XMLSchema#";
const RDF_SYNTAX = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";

class Node<Type extends "NamedNode" | "BlankNode" | "DefaultGraph", Text extends string> {
  constructor(
    readonly termType: Type,
    readonly value: Text,
  ) {}

  equals(other?: RDF.Term | null): boolean {
    return other?.termType === this.termType && other.value === this.value;
  }
}

class Literal implements RDF.Literal {
  readonly termType = "Literal";

  constructor(
    readonly value: string,
    readonly datatype: RDF.NamedNode,
    readonly language = "",
    readonly direction: "ltr" | "rtl" | "" = "",
  ) {}

  equals(other?: RDF.Term | null): boolean {
    if (other?.termType !== "Literal" || other.value !== this.value || !this.datatype.equals(other.datatype))
      return false;
    return other.language === this.language && (other.direction ?? "") === this.direction;
  }
}

class Triple implements RDF.BaseQuad {
  readonly termType = "Quad";
  readonly value = "";
  readonly graph = new Node("DefaultGraph", "");

  constructor(
    readonly subject: RDF.Term,
    readonly predicate: RDF.Term,
    readonly object: RDF.Term,
  ) {}

  equals(other?: RDF.Term | null): boolean {
    const parts = ["subject", "predicate", "object", "graph"] as const;
    return other?.termType === "Quad" && parts.every((part) => this[part].equals(other[part]));
  }
}

/** An absolute IRI. As a binding, a plain string would be a literal. */
export function iri(value: string): RDF.NamedNode {
  return new Node("NamedNode", value);
}

export function blankNode(label: string): RDF.BlankNode {
  return new Node("BlankNode", label);
}

/** A literal exactly as it is spelled, with the IRI of its datatype. */
export function literal(value: string, datatype = `${XSD}string`): RDF.Literal {
  return new Literal(value, iri(datatype));
}

/** Text in a language, perhaps with a base direction. */
export function langString(text: string, language: string, direction?: "ltr" | "rtl"): RDF.Literal {
  const datatype = iri(RDF_SYNTAX + (direction ? "dirLangString" : "langString"));
  return new Literal(text, datatype, language.toLowerCase(), direction);
}

/** A triple term. */
export function triple(subject: RDF.Term, predicate: RDF.Term, object: RDF.Term): RDF.BaseQuad {
  return new Triple(subject, predicate, object);
}
