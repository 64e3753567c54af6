// Shows a change before it is made, if it would lose something or take it from someone.

import { element } from "../dom";
import { confirmed, listing } from "../parts";
import type { Members } from "./kind";
import { type Address, type DryRun, tryPut } from "./requests";

const LONGEST_VALUE = 600;

function differencesOf({ differences }: DryRun): HTMLElement {
  type Difference = DryRun["differences"][number];
  const shown = (value: unknown, secret?: true): HTMLElement => {
    const text = secret ? "a secret" : typeof value === "string" ? value : JSON.stringify(value ?? null);
    return element("code", {}, text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text);
  };
  const columns = [
    { title: "Member", cell: ({ member }: Difference) => member },
    { title: "Stored", cell: ({ from, secret }: Difference) => shown(from, secret) },
    { title: "Yours", cell: ({ to, secret }: Difference) => shown(to, secret) },
  ];
  return listing("Differences", columns, differences);
}

/**
 * The tag that a PUT of `members` may replace, which is `null` for a name that is free. It is `undefined` if the user
 * would rather not. Without `etag`, the user is asked to overwrite whatever is stored.
 */
export async function agreedTag(address: Address, members: Members, etag?: string): Promise<string | null | undefined> {
  const run = await tryPut(address, members, etag);
  const warnings = [
    run.discards && `This discards ${run.discards}.`,
    run.ownedByAnother && "It is another client's, and may become yours, to run with your rights.",
    run.etag === null && "It has been deleted, and would be made again.",
  ].flatMap((text) => (text ? element("p", {}, text) : []));
  if (etag && warnings.length === 0) return run.etag;
  const [question, verb] = etag ? ["Save this change?", "Save"] : ["Overwrite the stored version?", "Overwrite"];
  return (await confirmed(question, verb, ...warnings, differencesOf(run))) ? run.etag : undefined;
}
