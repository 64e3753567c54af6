// How files are sent to the broker, which reads them. Nothing here looks inside one.

import type { Call } from "../http";
import { searchOf } from "../routes";

export type Destination = { graph?: string; replace: boolean } | { source: string };

/** One request, which is one commit. */
export interface Upload {
  files: File[];
  call: Call;
}

function hasEnding(file: File, endings: string): boolean {
  return new RegExp(`\\.(${endings})(\\.(gz|bz2|xz|zst))?$`, "i").test(file.name);
}

/** Whether its name says that it has records, which only a source can turn into triples. */
export function hasRecords(file: File): boolean {
  return hasEnding(file, "csv|tsv|ndjson|jsonl");
}

/** The broker goes by each name. A browser's media types come from the system, and are often wrong for RDF. */
function multipartOf(files: File[]): FormData {
  const form = new FormData();
  for (const file of files) form.append("file", file.slice(0, file.size, "application/octet-stream"), file.name);
  return form;
}

/** The content decides whether they are JSON or CSV. */
export function recordsCall(path: string, records: Blob | string): Call {
  const isPacked = records instanceof File && /\.gz$/i.test(records.name);
  return {
    path,
    body: records,
    headers: { "content-type": "text/plain", ...(isPacked && { "content-encoding": "gzip" }) },
  };
}

export function uploadsOf(files: File[], destination: Destination): Upload[] {
  // A failed export leaves one, and a replacement would empty the graph.
  const empty = files.find((file) => file.size === 0);
  if (empty) throw new Error(`${empty.name} is empty, or is a folder`);
  if ("source" in destination) {
    return files.map((file) => ({ files: [file], call: recordsCall(`sources/${destination.source}/records`, file) }));
  }
  const table = files.find(hasRecords);
  if (table) throw new Error(`${table.name} has records, and no RDF. Choose a source to read it, or define one first`);
  const { graph, replace } = destination;
  // Only one graph is ever replaced, since a PUT to the whole store would empty all the others.
  const pathOf = (file: File): string => {
    if (graph !== undefined) return `store${searchOf({ graph })}`;
    return !replace && hasEnding(file, "trig|nq|jsonld|json") ? "store" : "store?default";
  };
  return Array.from(Map.groupBy(files, pathOf), ([path, group]) => {
    return { files: group, call: { path, method: replace ? "PUT" : "POST", body: multipartOf(group) } };
  });
}
