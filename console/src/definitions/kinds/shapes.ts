// SHACL shapes, and their report.

import { count } from "../../format";
import { send } from "../../http";
import { facts, listing, note } from "../../parts";
import { resultCard } from "../../results/card";
import { streamLinks } from "../../subscriptions/streams";
import type { Kind, Status } from "../kind";

interface Shapes extends Status {
  mode: "refuse" | "report" | "none";
  graph: string[];
  owner: string | null;
  warnings: string[];
  targetedShapes: number;
  conforms: boolean | null;
  results: number | null;
  reportGraph: string | null;
}

const MOST_RESULTS = 1000;

const RESULTS = `PREFIX sh: <http://www.w3.org/ns/shacl#>
SELECT ?node ?message ?severity {
  [] sh:focusNode ?node ; sh:resultMessage ?message ; sh:resultSeverity ?severity
} LIMIT ${MOST_RESULTS}`;

const MODES = { refuse: "Refuses new violations", report: "Reports violations", none: "Takes no part in commits" };

const EXAMPLE = `PREFIX : <urn:plant:>
PREFIX sh: <http://www.w3.org/ns/shacl#>

:Device sh:targetSubjectsOf :temp ;
  sh:property [ sh:path :temp ; sh:maxCount 1 ; sh:maxInclusive 300 ] .
`;

export const shapes: Kind<Shapes> = {
  path: "shapes",
  title: "Shapes",
  schema: "Shapes",
  text: { member: "shapes", label: "Shapes in Turtle" },
  deletion: "Their report goes with them, and they check nothing more.",
  examples: [
    {
      id: "shapes",
      title: "Shapes",
      description: "SHACL that keeps a live report of invalid data, or refuses it.",
      members: { shapes: EXAMPLE, mode: "report" },
    },
  ],
  // The text is read after the tag. If it changes in between, a save is refused.
  membersOf: async ({ name, mode, graph }, signal) => {
    const reply = await send({ path: `shapes/${name}/document`, headers: { accept: "text/turtle" }, signal });
    return { shapes: await reply.text(), mode, graph };
  },
  summary: ({ mode, results }) => (results === null ? MODES[mode] : `${MODES[mode]}; ${count(results, "result")}`),
  details: ({ name, mode, graph, owner, warnings, targetedShapes, conforms, results, reportGraph }) => [
    facts({
      Mode: MODES[mode],
      Conforms: conforms === null ? null : conforms ? "yes" : "no",
      Results: results,
      "Shapes with targets": targetedShapes,
      Checks: graph.join(", ") || "the default graph",
      Owner: owner,
    }),
    warnings.length > 0 ? listing("Warnings", [{ title: "Warning", cell: (text: string) => text }], warnings) : "",
    note(
      streamLinks({ Report: `shapes/${name}/report`, ...(reportGraph && { Events: `shapes/${name}/report/events` }) }),
    ),
  ],
  results: ({ reportGraph }, closed) => {
    const subject = { sparql: RESULTS, "default-graph-uri": [reportGraph ?? ""] };
    return reportGraph
      ? resultCard({ title: `Its report, up to ${count(MOST_RESULTS, "result")}`, subject }, closed)
      : undefined;
  },
};
