// All that is in trouble and that the client may see, of whatever kind.

import { KINDS } from "../definitions/kinds/all";
import { subscriptions } from "../definitions/kinds/subscriptions";
import { list } from "../definitions/requests";
import { element, messageOf, setState } from "../dom";
import { amount } from "../format";
import { hasStatus, send } from "../http";
import { badge, type Column, fault, link, listing, note, panel, redraw } from "../parts";
import { poll } from "../poll";
import { hrefOf } from "../routes";
import { definitionHref, listSubscriptions, stateOf } from "../subscriptions/status";

const MOST_OF_A_KIND = 50;
const PAUSE_MS = 2000;

interface Trouble {
  name: string;
  href?: string;
  state: string;
  cause: string;
}

interface Place {
  title: string;
  /** Up to one more than `MOST_OF_A_KIND`. */
  read(signal: AbortSignal): Promise<Trouble[]>;
}

const PLACES: Place[] = [
  {
    title: "The broker",
    read: (signal) =>
      send({ path: "health", signal }).then(
        () => [],
        (error) => [{ name: "Health", state: hasStatus(error, 503) ? "unwell" : "unknown", cause: messageOf(error) }],
      ),
  },
  {
    title: "Subscriptions",
    read: async (signal) => {
      const { items } = await listSubscriptions({ limit: MOST_OF_A_KIND + 1 }, signal);
      return items.flatMap((status) => {
        const href = definitionHref(status) ?? hrefOf("subscriptions", { filter: status.id });
        return status.trouble
          ? { name: status.alias ?? status.id, href, state: stateOf(status), cause: status.trouble }
          : [];
      });
    },
  },
  ...KINDS.filter(({ path }) => path !== subscriptions.path).map((kind) => ({
    title: kind.title,
    read: async (signal: AbortSignal) => {
      const { items } = await list(kind, "", MOST_OF_A_KIND + 1, signal);
      return items.flatMap(({ name, state, error }) => {
        return error ? { name, href: hrefOf("definitions", { kind: kind.path, name }), state, cause: error } : [];
      });
    },
  })),
];

const COLUMNS: Column<Trouble & { among: string }>[] = [
  { title: "Name", cell: ({ name, href }) => element("b", {}, href ? link(name, href) : name) },
  { title: "Among", cell: ({ among }) => among },
  { title: "State", cell: ({ state }) => badge(state, "bad") },
  { title: "Reason", cell: ({ cause }) => fault(cause) },
];

export function troublePanel(left: AbortSignal): HTMLElement {
  const [state, body] = [element("span", { role: "status" }), element("div")];
  const found = new Map<Place, Trouble[] | { error: unknown }>();

  const draw = (): void => {
    const rows = [];
    const [notes, closed] = [[] as string[], [] as string[]];
    let isCertain = found.size === PLACES.length;
    for (const place of PLACES) {
      const [outcome = [], title] = [found.get(place), place.title.toLowerCase()];
      if (Array.isArray(outcome)) {
        rows.push(...outcome.slice(0, MOST_OF_A_KIND).map((it) => ({ ...it, among: place.title })));
        if (outcome.length > MOST_OF_A_KIND)
          notes.push(`More ${title} are in trouble than the ${MOST_OF_A_KIND} here.`);
      } else if (hasStatus(outcome.error, 403)) {
        closed.push(title);
      } else {
        notes.push(`Nothing is known of ${title}: ${messageOf(outcome.error)}.`);
        isCertain = false;
      }
    }
    if (closed.length > 0) notes.push(`You may not see: ${closed.join("; ")}.`);
    if (rows.length > 0) setState(state, `${amount(rows.length)} in trouble`, "bad");
    else setState(state, isCertain ? "None" : "Unknown", isCertain ? "good" : "waiting");
    const well = isCertain ? note("Nothing that you may see is paused or failing.") : "";
    redraw(body, rows.length > 0 ? listing("Trouble", COLUMNS, rows) : well, ...notes.map((text) => note(text)));
  };
  for (const place of PLACES) {
    const take = (outcome: Trouble[] | { error: unknown }): void => {
      found.set(place, outcome);
      draw();
    };
    poll(left, { read: place.read, show: take, fail: (error) => take({ error }), pause: PAUSE_MS });
  }
  draw();
  return panel("Trouble", [state], body);
}
