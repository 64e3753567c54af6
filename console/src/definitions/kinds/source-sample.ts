// Tries a source on sample records, as it is being edited. Nothing is stored.

import { recordsCall } from "../../data/upload";
import { button, element, report } from "../../dom";
import { amount, count } from "../../format";
import { hasStatus, request } from "../../http";
import { panel } from "../../parts";
import { searchOf } from "../../routes";
import type { Members } from "../kind";

const MOST_LINES = 200;
const TOO_LONG = "it is too long to be tried here. Save it, and use triplewire load --source NAME --dry-run";

interface Tried {
  records: number;
  added: string[];
  removed: string[];
}

function linesOf(lines: string[], tag: "ins" | "del"): HTMLElement[] {
  const rest = lines.length > MOST_LINES ? [`and ${amount(lines.length - MOST_LINES)} more`] : [];
  return [...lines.slice(0, MOST_LINES), ...rest].map((line) => element(tag, {}, line));
}

export function sampleTool(members: () => Members): HTMLElement {
  const records = element("textarea", { spellcheck: false, placeholder: '{ "dev": "oven", "temp": 180.5 }' });
  const topic = element("input", { spellcheck: false, placeholder: "For MQTT, such as site/oven/up" });
  const chooser = element("input", { type: "file", hidden: true, ariaLabel: "Sample file" });
  const [outcome, changes] = [
    element("output"),
    element("pre", { className: "changes", tabIndex: 0, ariaLabel: "Changes" }),
  ];
  let trying = new AbortController();

  const attempt = async (sample: Blob | string): Promise<void> => {
    trying.abort();
    trying = new AbortController();
    const { signal } = trying;
    changes.replaceChildren();
    report(outcome, "Trying");
    try {
      // Only the members that read records go into the URL, so no secret does.
      const { update, fields, records, columns, timezone } = members();
      const definition = JSON.stringify({ update, fields, records, columns, timezone });
      const path = `sources/sample/records/dry-run${searchOf({ definition, topic: topic.value || undefined })}`;
      const { added, removed, ...tried } = await request<Tried>({ ...recordsCall(path, sample), signal });
      changes.append(...linesOf(removed, "del"), ...linesOf(added, "ins"));
      report(
        outcome,
        `${count(tried.records, "record")} would add ${count(added.length, "triple")} and remove ${amount(removed.length)}`,
      );
      changes.scrollIntoView({ block: "nearest" });
    } catch (error) {
      if (!signal.aborted) report(outcome, hasStatus(error, 414) ? new Error(TOO_LONG) : error);
    }
  };
  records.onkeydown = ({ key, ctrlKey, metaKey }) => key !== "Enter" || !(ctrlKey || metaKey) || attempt(records.value);
  chooser.onchange = () => {
    const [file] = chooser.files ?? [];
    chooser.value = "";
    if (file) attempt(file);
  };

  const fields = [element("label", {}, "Sample records", records), element("label", {}, "Topic", topic)];
  const buttons = [button("Try", () => attempt(records.value)), button("Try a file", () => chooser.click())];
  const footer = element("footer", {}, ...buttons, chooser, outcome);
  const hint = element("span", { className: "hint" }, "JSON or CSV, up to 1 MiB");
  const dom = panel("Try it on a sample", [hint], element("div", { className: "body" }, ...fields), footer, changes);
  dom.classList.add("sample");
  return dom;
}
