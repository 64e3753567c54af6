// Subscriptions as the broker lists them: those in trouble first.

import { send } from "../http";
import { hrefOf, searchOf, workbenchHref } from "../routes";
import type { Dataset } from "../sparql";

export interface SubscriptionStatus extends Dataset {
  id: string;
  alias: string | null;
  query: string;
  settings: Record<string, unknown> | null;
  withheld: string[];
  state: "running" | "paused";
  trouble: string | null;
  sequence: number | null;
  lagSeconds: number | null;
  strategy: string;
  reason: string | null;
  rowsHeld: number;
  alerts: { firing: number; waiting: number } | null;
  push: {
    state: string;
    delivered: number | null;
    failures: number;
    lastError: string | null;
    lastErrorAt: string | null;
    setAside?: { count: number; latest: { at: string; error: string; body: string }[] };
  } | null;
}

export interface Page<Item> {
  items: Item[];
  /** How many there are, with those past the limit. */
  total: number;
}

export async function listSubscriptions(
  selection: { limit: number; search?: string; named?: "true" },
  signal: AbortSignal,
): Promise<Page<SubscriptionStatus>> {
  const path = `subscriptions${searchOf({ ...selection, limit: String(selection.limit) })}`;
  const reply = await send({ path, signal });
  return { items: await reply.json(), total: Number(reply.headers.get("x-total-count")) };
}

export function stateOf({ state, trouble }: SubscriptionStatus): string {
  return state === "running" && trouble ? "failing" : state;
}

/** The subscription to the report of shapes has a name, but belongs to those shapes. */
export function shapesOf({ id }: SubscriptionStatus): string | undefined {
  return /^shapes:(.*)/.exec(id)?.[1];
}

/** Where the definition of one that has a name is shown. */
export function definitionHref(status: SubscriptionStatus): string | undefined {
  const shapes = shapesOf(status);
  if (shapes) return hrefOf("definitions", { kind: "shapes", name: shapes });
  return status.settings ? hrefOf("definitions", { kind: "subscriptions", name: status.id }) : undefined;
}

export function queryHref(status: SubscriptionStatus): string {
  return workbenchHref({
    sparql: status.query,
    "default-graph-uri": status["default-graph-uri"],
    "named-graph-uri": status["named-graph-uri"],
  });
}
