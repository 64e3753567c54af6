// The screen that loads files, and shows what the store holds.

import { element } from "../dom";
import { link, redraw } from "../parts";
import { iriLink, labelOf, termElement } from "../render";
import { hrefOf, type Screen, setParameters, workbenchHref } from "../routes";
import type { Term } from "../terms";
import { type Count, Counts, countBy, countGraphs } from "./counts";
import { iriFinder } from "./description";
import { Loader } from "./loader";

/** It stands for the default graph in an address. No absolute IRI is written so. */
const DEFAULT = "default";

const nameOf = (graph: string): string => (graph === DEFAULT ? "The default graph" : labelOf(graph));

function largestOf(graphs: Count[]): string {
  return graphs.toSorted((one, other) => other.count - one.count)[0]?.key?.value ?? DEFAULT;
}

export function dataScreen(): Screen {
  const pane = element("div", { id: "data", className: "pane" });
  const graphs = new Counts("Graphs", ["Graph", "Triples"]);
  const classes = new Counts("Classes", ["Class", "Instances"]);
  const properties = new Counts("Properties", ["Property", "Triples"]);
  const scope = element("p", { className: "scope" });
  /** Without a choice, the largest graph is shown. */
  let chosen: string | undefined;
  let counting = new AbortController();
  let visit: { left: AbortSignal; recount(): void } | undefined;

  const choose = (graph: string, left: AbortSignal): void => {
    if (graph !== chosen) for (const counts of [classes, properties]) counts.clear();
    chosen = graph;
    counting.abort();
    counting = new AbortController();
    const dataset = graph === DEFAULT ? {} : { "default-graph-uri": [graph] };
    const signal = AbortSignal.any([left, counting.signal]);
    const name = (key: Term | null) => (key ? termElement(key) : "");
    classes.follow({ read: (wanted, over) => countBy("?s a ?key", wanted, dataset, over), name }, signal);
    properties.follow({ read: (wanted, over) => countBy("?s ?key ?o", wanted, dataset, over), name }, signal);
    const triples = link(
      "Open its triples in the workbench",
      workbenchHref({ sparql: "SELECT * { ?s ?p ?o } LIMIT 100", ...dataset }),
    );
    redraw(scope, element("b", {}, graph === DEFAULT ? nameOf(graph) : iriLink(graph)), triples);
  };
  const graphLink = (key: Term | null): HTMLElement => {
    if (key && key.type !== "uri") return termElement(key);
    const graph = key?.value ?? DEFAULT;
    const ariaCurrent = graph === chosen ? "true" : null;
    return element("a", { href: hrefOf("data", { graph }), title: key?.value ?? "", ariaCurrent }, nameOf(graph));
  };
  const loader = new Loader((destination) => {
    if (!visit || visit.left.aborted) return;
    const graph = "source" in destination ? chosen : (destination.graph ?? DEFAULT);
    if (graph) choose(graph, visit.left);
    setParameters({ graph });
    visit.recount();
  });

  const toolbar = element("div", { className: "toolbar" }, element("h2", {}, "Data"), iriFinder());
  pane.append(
    toolbar,
    loader.dom,
    element("div", { className: "inventory" }, graphs.dom, scope, classes.dom, properties.dom),
  );
  return {
    name: "data",
    link: { title: "Data" },
    panes: [pane],
    show: (parameters, left) => {
      const asked = parameters.get("graph");
      let isChosen = Boolean(asked);
      if (asked) choose(asked, left);
      const read = async (wanted: string, signal: AbortSignal): Promise<Count[]> => {
        const all = await countGraphs(wanted, signal);
        signal.throwIfAborted();
        if (!isChosen) choose(largestOf(all), left);
        isChosen = true;
        return all;
      };
      visit = { left, recount: graphs.follow({ read, name: graphLink }, left) };
    },
    forget: () => {
      for (const part of [loader, graphs, classes, properties]) part.clear();
      scope.replaceChildren();
    },
  };
}
