// Named subscriptions and alerts.

import { button, element } from "../../dom";
import { amount, duration } from "../../format";
import { type Content, facts, link, listing, moment, note } from "../../parts";
import { resultCard } from "../../results/card";
import { titleOf } from "../../sparql";
import { listSubscriptions, queryHref, type SubscriptionStatus, shapesOf, stateOf } from "../../subscriptions/status";
import { streamsOf } from "../../subscriptions/streams";
import { prefixesOf } from "../../terms";
import type { Kind, Status } from "../kind";

/** A larger result is fetched only on request. */
const MOST_ROWS_UNASKED = 20_000;

type Named = Omit<SubscriptionStatus, "state"> & Status & { reply: SubscriptionStatus };

function statusOf(reply: SubscriptionStatus): Named {
  return { ...reply, reply, name: reply.id, state: stateOf(reply), error: reply.trouble };
}

function pushOf({ push }: Named): Content[] {
  if (!push) return [];
  const { state, delivered, failures, lastError, lastErrorAt, setAside } = push;
  type Rejected = NonNullable<typeof setAside>["latest"][number];
  const columns = [
    { title: "Set aside at", cell: ({ at }: Rejected) => moment(at) ?? "" },
    { title: "Cause", cell: ({ error }: Rejected) => error },
    { title: "Message", cell: ({ body }: Rejected) => element("code", {}, body) },
  ];
  return [
    facts({
      Push: state,
      "Delivered up to": delivered,
      "Failures since": failures,
      "Set aside": setAside?.count,
      "Last error at": moment(lastErrorAt),
      "Last error": state === "running" ? lastError : null,
    }),
    setAside?.latest.length ? listing("Messages set aside", columns, setAside.latest) : "",
  ];
}

export const subscriptions: Kind<Named> = {
  path: "subscriptions",
  title: "Subscriptions and alerts",
  schema: "Subscription",
  text: { member: "sparql", label: "Query" },
  deletion: "Its feed is deleted with it, and its readers are cut off.",
  examples: [
    {
      id: "subscription",
      title: "Named subscription",
      description: "Keeps the changes of a result, so that readers can leave and resume.",
      members: { sparql: "PREFIX : <urn:plant:>\nSELECT ?device ?temp { ?device :temp ?temp }", retention: "P7D" },
    },
    {
      id: "alert",
      title: "Alert",
      description: "Fires once a condition has held for a while. Add a push to send it to a webhook or to MQTT.",
      members: {
        sparql: "PREFIX : <urn:plant:>\nSELECT ?device ?temp { ?device :temp ?temp FILTER(?temp > 250) }",
        alert: { key: ["device"], for: "PT10S" },
      },
    },
  ],
  statusOf,
  list: async (search, limit, signal) => {
    const { items, total } = await listSubscriptions({ search, limit, named: "true" }, signal);
    const own = items.filter((it) => !shapesOf(it));
    return { items: own.map(statusOf), total: total - (items.length - own.length) };
  },
  // Only those who may change it are shown its grants.
  isReadOnly: ({ settings }) => !settings?.grant,
  membersOf: async ({ settings }) => settings ?? {},
  isRetriedByPut: () => true,
  summary: ({ alerts, query }) => (alerts ? `An alert, with ${amount(alerts.firing)} firing` : titleOf(query)),
  details: (status) => [
    facts({
      Firing: status.alerts?.firing,
      "Waiting to fire or clear": status.alerts?.waiting,
      Strategy: status.reason ? `${status.strategy}: ${status.reason}` : status.strategy,
      Sequence: status.sequence,
      Lag: status.lagSeconds === null ? null : duration(status.lagSeconds * 1000),
      "Rows held": status.rowsHeld,
    }),
    ...pushOf(status),
    note(link("Open in the workbench", queryHref(status.reply)), streamsOf(status.id)),
  ],
  results: ({ name, alerts, query, rowsHeld, state }, closed) => {
    if (state === "paused") return undefined;
    const source = {
      title: alerts ? "Alerts that fire" : "Its result",
      subject: { name },
      prefixes: prefixesOf(query),
    };
    if (rowsHeld <= MOST_ROWS_UNASKED) return resultCard(source, closed);
    const ask = button("Show its result, which may be large", () => ask.replaceWith(resultCard(source, closed)));
    return ask;
  },
};
