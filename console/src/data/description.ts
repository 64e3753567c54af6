// The live description of an IRI: what it has, what refers to it, and what it is the property of.

import { bind } from "@client/template";
import { iri as namedNode } from "@client/terms";
import { button, element, report, setState, type Tone } from "../dom";
import { Refused } from "../http";
import { USUAL_PREFIXES } from "../namespaces";
import { link, note, panel, redraw } from "../parts";
import { labelOf } from "../render";
import { hrefOf, type Screen, workbenchHref } from "../routes";
import type { Row } from "../terms";
import { follow, inEveryGraph, MOST_ROWS } from "./neighbours";
import { triplesOf } from "./triples";

interface Side {
  title: string;
  /** `?it` is the IRI. */
  pattern: string;
  /** The variables of the two columns, which are their titles too. */
  variables: [string, string];
  /** Without it, a side that has no triples is not shown. */
  none?: string;
}

const SIDES: Side[] = [
  {
    title: "Properties",
    // A blank node has no name to follow, so its own properties are shown in its place.
    pattern: "{ ?it ?property ?value } UNION { ?it ?property ?value . ?value ?key ?inner FILTER(isBlank(?value)) }",
    variables: ["property", "value"],
    none: "It is the subject of no triple that you may read.",
  },
  {
    title: "Referred to by",
    pattern: "?subject ?property ?it",
    variables: ["property", "subject"],
    none: "Nothing refers to it.",
  },
  { title: "As a property", pattern: "?subject ?it ?value", variables: ["subject", "value"] },
];

function sideElement(side: Side, iri: string, left: AbortSignal): HTMLElement {
  const sparql = bind(inEveryGraph(side.pattern), { it: namedNode(iri) });
  const [state, outcome, body] = [element("span", { role: "status" }), element("output"), element("div")];
  const again = button("Try again", () => start());
  const dom = panel(
    side.title,
    [again, link("Open in the workbench", workbenchHref({ sparql })), state],
    outcome,
    body,
  );

  const show = (text: string, tone: Tone, cause: unknown = ""): void => {
    setState(state, text, tone);
    report(outcome, cause);
    again.hidden = tone !== "bad";
  };
  const onStatus = (trouble: Error | null): void => {
    if (trouble instanceof Refused) show("Waiting", "waiting", trouble);
    else if (trouble) show("Reconnecting", "waiting");
    else show("Live", "good");
  };
  const onRows = (rows: Row[]): void => {
    const rest =
      rows.length > MOST_ROWS ? note(`These are ${MOST_ROWS} of more triples. The workbench shows them all.`) : "";
    const content =
      rows.length > 0 ? triplesOf(side.title, side.variables, rows.slice(0, MOST_ROWS)) : [note(side.none ?? "")];
    redraw(body, rest, ...content);
    dom.hidden = rows.length === 0 && !side.none;
    onStatus(null);
  };
  const start = (): void => {
    show("Asking", "waiting");
    follow(sparql, { onRows, onStatus }, left).catch((error) => show("Ended", "bad", error));
  };
  dom.hidden = !side.none;
  start();
  return dom;
}

/** It takes an IRI, also in angle brackets or with one of the usual prefixes. */
export function iriFinder(): HTMLElement {
  const input = element("input", {
    ariaLabel: "IRI to describe",
    placeholder: "An IRI",
    spellcheck: false,
    required: true,
  });
  const form = element("form", { className: "finder", role: "search" }, input, element("button", {}, "Describe"));
  form.onsubmit = (event) => {
    event.preventDefault();
    const expand = (whole: string, prefix: string): string =>
      (Object.hasOwn(USUAL_PREFIXES, prefix) && USUAL_PREFIXES[prefix]) || whole;
    const iri = input.value
      .trim()
      .replace(/^(\w+):/, expand)
      .replace(/^<(.*)>$/, "$1");
    form.reset();
    location.assign(hrefOf("describe", { iri }));
  };
  return form;
}

export function descriptionScreen(): Screen {
  const [heading, whole] = [element("h2", { tabIndex: -1 }), element("code")];
  const [outcome, sides] = [element("output"), element("div", { className: "sides" })];
  const toolbar = element("div", { className: "toolbar" }, element("hgroup", {}, heading, whole), iriFinder());
  return {
    name: "describe",
    link: { under: "data" },
    panes: [element("div", { id: "description", className: "pane" }, toolbar, outcome, sides)],
    show: (parameters, left) => {
      const iri = parameters.get("iri") ?? "";
      [heading.textContent, whole.textContent] = [labelOf(iri), labelOf(iri) === iri ? "" : iri];
      sides.replaceChildren();
      report(outcome, "");
      // The link that led here is gone, and the keyboard's place with it.
      heading.focus();
      try {
        sides.append(...SIDES.map((side) => sideElement(side, iri, left)));
      } catch {
        report(
          outcome,
          new Error(
            "this is not an absolute IRI. One begins with a scheme, as urn:oven does, and has no spaces, quotes or angle brackets",
          ),
        );
      }
    },
  };
}
