// Sources of records, scheduled updates and crawls.

import { element } from "../../dom";
import { amount, count, duration } from "../../format";
import { type Column, type Content, facts, fault, listing, moment } from "../../parts";
import type { Kind, Status } from "../kind";
import { SOURCE_EXAMPLES } from "./source-examples";
import { sampleTool } from "./source-sample";

interface Crawl
  extends Record<
    "pages" | "waiting" | "changed" | "unchanged" | "gone" | "skipped" | "failed" | "absent" | "leftOut",
    number
  > {
  incomplete: string | null;
  faults: { url: string; error: string }[];
  violations: { url: string; subject: string; predicate: string | null; reason: string }[];
}

interface Run {
  at: string;
  seconds: number;
  records: number;
  rejected: number;
  added: number;
  removed: number;
  error: string | null;
  crawl?: Crawl;
}

interface Rejected {
  at: string;
  topic: string | null;
  record: string;
  error: string;
}

interface Source extends Status {
  update?: string;
  fields: object;
  url?: string;
  mqtt?: { topic: string | string[] };
  crawl?: { start: string | string[] };
  schedule?: string;
  accepted: number;
  rejected: number;
  lastRejected: Rejected[];
  runs: Run[];
  nextRun: string | null;
  progress?: Crawl | null;
}

function outcomeOf({ error, crawl, records, rejected }: Run): Content {
  if (error) return fault(error);
  if (crawl) return `${count(crawl.pages, "page")}, ${amount(crawl.changed)} changed, ${amount(crawl.failed)} failed`;
  return records || rejected ? `${count(records, "record")}, ${amount(rejected)} rejected` : "Done";
}

const RUNS: Column<Run>[] = [
  { title: "Run at", cell: ({ at }) => moment(at) ?? "" },
  { title: "Outcome", cell: outcomeOf },
  { title: "Added", isFigure: true, cell: ({ added }) => added },
  { title: "Removed", isFigure: true, cell: ({ removed }) => removed },
  { title: "Took", isFigure: true, cell: ({ seconds }) => duration(seconds * 1000) },
];

const REJECTED: Column<Rejected>[] = [
  { title: "Rejected at", cell: ({ at, topic }) => [moment(at) ?? "", element("small", {}, topic ?? "")] },
  { title: "Cause", cell: ({ error }) => error },
  { title: "Record", cell: ({ record }) => element("code", {}, record) },
];

function reportOf(title: string, crawl: Crawl): Content[] {
  const findings = [
    ...crawl.faults,
    ...crawl.violations.map(({ url, subject, reason }) => ({ url, error: `Left out of ${subject}: ${reason}` })),
  ];
  const columns: Column<(typeof findings)[number]>[] = [
    { title: "Page", cell: ({ url }) => url },
    { title: "Fault", cell: ({ error }) => error },
  ];
  return [
    facts({
      [title]: count(crawl.pages, "page"),
      "Still to visit": crawl.waiting || null,
      Changed: crawl.changed,
      Unchanged: crawl.unchanged,
      Skipped: crawl.skipped,
      Failed: crawl.failed,
      "Gone or unlinked": crawl.gone + crawl.absent,
      "Triples left out by shapes": crawl.leftOut || null,
      Incomplete: crawl.incomplete,
    }),
    findings.length > 0 ? listing("Faults of pages", columns, findings) : "",
  ];
}

function originOf({ mqtt, url, crawl, schedule, fields }: Source): string {
  if (mqtt) return `MQTT ${[mqtt.topic].flat().join(", ")}`;
  if (crawl) return `A crawl of ${[crawl.start].flat().join(", ")}`;
  if (url) return url;
  if (schedule) return `An update at ${schedule}`;
  return Object.keys(fields).length > 0 ? "Posted records" : "Posted records, or runs on request";
}

export const sources: Kind<Source> = {
  path: "sources",
  title: "Sources and crawls",
  schema: "Source",
  text: { member: "update", label: "Update" },
  deletion: "The data that it has brought in stays.",
  examples: SOURCE_EXAMPLES,
  tool: sampleTool,
  run: ({ mqtt, url, fields }) => {
    const needsRecords = mqtt || (!url && Object.keys(fields).length > 0);
    return needsRecords ? undefined : { label: "Run now", route: "run" };
  },
  isRetriedByPut: ({ mqtt }) => Boolean(mqtt),
  summary: originOf,
  details: (status) => {
    const { name, mqtt, url, update, accepted, rejected, lastRejected, runs, nextRun, progress } = status;
    const [pulls, crawl] = [Boolean(update && (mqtt || url)), progress ?? runs[0]?.crawl];
    return [
      facts({
        From: originOf(status),
        "Post records to": update && !status.schedule ? element("code", {}, `/sources/${name}/records`) : null,
        "Records since its start": pulls ? accepted : null,
        Rejected: pulls ? rejected : null,
        "Next run": moment(nextRun),
      }),
      ...(crawl ? reportOf(progress ? "The crawl so far" : "The last crawl", crawl) : []),
      runs.length > 0 ? listing("Last runs", RUNS, runs) : "",
      lastRejected.length > 0 ? listing("Rejected records", REJECTED, lastRejected) : "",
    ];
  },
};
