// Rules of inference.

import { count } from "../../format";
import { facts, link, listing, note } from "../../parts";
import { workbenchHref } from "../../routes";
import type { Kind, Status } from "../kind";

interface Skipped {
  rule: string;
  reason: string;
}

/** The figures are missing for a client that may not read all that the rules do. */
interface Rules extends Status {
  ruleset: string[];
  rules: string[];
  into: string | null;
  inForce?: number;
  inferred?: number;
  skipped?: Skipped[];
  negateOnlyStated?: string[];
}

const INFERRED = "SELECT * FROM <https://w3id.org/triplewire#inferred> { ?s ?p ?o } LIMIT 100";

const SKIPPED = [
  { title: "Skipped rule", cell: ({ rule }: Skipped) => rule },
  { title: "Reason", cell: ({ reason }: Skipped) => reason },
];

function inferencesHref(into: string | null): string {
  if (into === null) return workbenchHref({ sparql: INFERRED });
  return workbenchHref({ sparql: "SELECT * { ?s ?p ?o } LIMIT 100", "default-graph-uri": [into] });
}

export const rules: Kind<Rules> = {
  path: "rules",
  title: "Rules",
  schema: "Rules",
  text: { member: "rules", label: "Rule", isList: true },
  deletion: "What they have inferred goes with them.",
  examples: [
    {
      id: "ontology",
      title: "Inference from an ontology",
      description: "Applies RDFS, OWL 2 RL or SHACL's rules to the data and the ontology in it.",
      members: { ruleset: ["rdfs"] },
    },
    {
      id: "rules",
      title: "Your own rules",
      description: "CONSTRUCT queries whose triples come and go with their causes.",
      members: {
        rules: [
          "PREFIX : <urn:plant:>\nCONSTRUCT { ?device a :Hot } WHERE { ?device :temp ?temp FILTER(?temp > 250) }",
        ],
      },
    },
  ],
  summary: ({ ruleset, rules }) => [...ruleset, ...(rules.length > 0 ? [count(rules.length, "rule")] : [])].join(", "),
  details: ({ inForce, inferred, into, skipped, negateOnlyStated }) => [
    facts({
      "Rules in force": inForce,
      "Triples inferred": inferred,
      Into: into ?? "the default graph",
      "Negate only what is stated": negateOnlyStated?.join(", "),
    }),
    skipped?.length ? listing("Skipped rules", SKIPPED, skipped) : "",
    note(link("Open the inferences in the workbench", inferencesHref(into))),
  ],
};
