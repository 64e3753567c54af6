// Models that learn from a query.

import { element } from "../../dom";
import { amount, bytes, duration } from "../../format";
import { request } from "../../http";
import { facts, listing, moment, note } from "../../parts";
import type { Kind, Status } from "../kind";

type Scores = Record<string, number | null>;

/** During its first training it has only a name and a state. */
interface Model extends Status {
  version: number | null;
  task?: string;
  features?: string[];
  rows?: { trained: number; heldOut: number; unusable: number; reasons: Record<string, number> };
  scores?: Scores | null;
  baseline?: Scores | null;
  trainedAt?: string;
  seconds?: number;
  bytes?: number;
  nextRun?: string | null;
}

interface StageType {
  type: string;
  description: string;
  parameters: Record<string, unknown>;
}

const SCORE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function scoresOf(scores: Scores, baseline: Scores | null | undefined): HTMLElement {
  const shown = (value: number | null | undefined): string => (typeof value === "number" ? SCORE.format(value) : "–");
  const columns = [
    { title: "Score on the held-out rows", cell: (name: string) => name },
    { title: "The model", isFigure: true, cell: (name: string) => shown(scores[name]) },
    { title: "A trivial guess", isFigure: true, cell: (name: string) => shown(baseline?.[name]) },
  ];
  return listing("Scores", columns, Object.keys(scores));
}

export const models: Kind<Model> = {
  path: "models",
  title: "Models",
  schema: "Model",
  text: { member: "sparql", label: "Query" },
  deletion: "Subscriptions that call it end or pause.",
  examples: [
    {
      id: "model",
      title: "Model that predicts",
      description: "Learns one variable of a query from the others, and is then a SPARQL function.",
      members: {
        sparql: "PREFIX : <urn:plant:>\nSELECT ?temp ?faulty { ?device :temp ?temp ; :faulty ?faulty }",
        label: "faulty",
        stages: [{ type: "standard-scaler" }, { type: "logistic-regression" }],
      },
    },
    {
      id: "anomalies",
      title: "Model of what is usual",
      description: "Needs no labels, and scores how unusual a reading is.",
      members: {
        sparql: "PREFIX : <urn:plant:>\nSELECT ?temp { ?device :temp ?temp }",
        stages: [{ type: "isolation-forest" }],
        schedule: "P1D",
      },
    },
  ],
  meanings: async () => {
    const stages = await request<StageType[]>({ path: "model-stages" });
    return stages.map(({ type, description, parameters }) => {
      return {
        member: `"type": "${type}"`,
        text: `${description}. Its parameters: ${Object.keys(parameters).join(", ")}.`,
      };
    });
  },
  run: ({ version }) => (version === null ? undefined : { label: "Train again", route: "train" }),
  summary: ({ task, version }) => `${task}, version ${version}`,
  details: ({ name, version, task, features, rows, scores, baseline, ...last }) => [
    facts({
      Task: task,
      Version: version,
      "Trained at": moment(last.trainedAt),
      Took: last.seconds === undefined ? null : duration(last.seconds * 1000),
      Size: last.bytes === undefined ? null : bytes(last.bytes),
      "Next training": moment(last.nextRun),
      "Rows trained on": rows?.trained,
      "Rows held out": rows?.heldOut,
      "Rows unusable": Object.entries(rows?.reasons ?? {})
        .map(([reason, number]) => `${amount(number)}: ${reason}`)
        .join("; "),
    }),
    scores ? scoresOf(scores, baseline) : "",
    features ? note("Call it as", element("code", {}, `tw:predict("${name}", ?${features.join(", ?")})`)) : "",
  ],
};
