// Graphs that follow an event stream.

import { facts, link, moment } from "../../parts";
import { hrefOf } from "../../routes";
import type { Kind, Status } from "../kind";

interface Mirror extends Status {
  stream: string;
  graph: string;
  members: number;
  sequence: number | null;
  caughtUpAt: string | null;
  resets: number;
  pagesGone: number;
  membersMissing: number;
  lastError: string | null;
  lastErrorAt: string | null;
}

export const mirrors: Kind<Mirror> = {
  path: "mirrors",
  title: "Mirrors",
  schema: "Mirror",
  deletion: "Its graph stays as it is.",
  examples: [
    {
      id: "mirror",
      title: "Mirror",
      description: "Keeps a graph equal to an LDES stream, such as that of another broker's subscription.",
      members: { stream: "https://plant.example/subscriptions/all/ldes", graph: "urn:plant:copy", pollSeconds: 30 },
    },
  ],
  isRetriedByPut: () => true,
  summary: ({ stream }) => stream,
  details: (status) => [
    facts({
      Graph: link(status.graph, hrefOf("data", { graph: status.graph })),
      Members: status.members,
      Sequence: status.sequence,
      "Caught up at": moment(status.caughtUpAt),
      "Started again": status.resets,
      "Pages gone": status.pagesGone || null,
      "Members missing": status.membersMissing || null,
      "Last error at": moment(status.lastErrorAt),
      "Last error": status.error ? null : status.lastError,
    }),
  ],
};
