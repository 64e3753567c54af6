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

/** What a place has, or why that is not known. */
type Finding = { place: Place } & ({ troubles: Trouble[] } | { error: unknown });

/** What the table leaves out. Places that are unknown for one cause share a line. */
function notesOf(findings: Finding[]): string[] {
  const titles = (all: Finding[]): string => all.map(({ place }) => place.title.toLowerCase()).join("; ");
  const cut = findings.filter((it) => "troubles" in it && it.troubles.length > MOST_OF_A_KIND);
  const failed = findings.filter((it) => "error" in it);
  const byCause = Map.groupBy(failed, ({ error }) =>
    hasStatus(error, 403) ? "You may not see" : `Unknown, since ${messageOf(error)}`,
  );
  const omissions = new Map<string, Finding[]>(byCause);
  if (cut.length > 0) omissions.set(`Only the first ${MOST_OF_A_KIND} are shown`, cut);
  return Array.from(omissions, ([cause, all]) => `${cause}: ${titles(all)}.`);
}

export function troublePanel(left: AbortSignal): HTMLElement {
  const [state, body] = [element("span", { role: "status" }), element("div")];
  const found = new Map<Place, Finding>();

  const draw = (): void => {
    const findings = PLACES.flatMap((place) => found.get(place) ?? []);
    const rows = findings.flatMap(({ place, ...it }) =>
      "troubles" in it ? it.troubles.slice(0, MOST_OF_A_KIND).map((one) => ({ ...one, among: place.title })) : [],
    );
    const isCertain = findings.filter((it) => "troubles" in it || hasStatus(it.error, 403)).length === PLACES.length;
    if (rows.length > 0) setState(state, `${amount(rows.length)} in trouble`, "bad");
    else setState(state, isCertain ? "None" : "Unknown", isCertain ? "good" : "waiting");
    const well = isCertain ? note("Nothing that you may see is paused or failing.") : "";
    redraw(
      body,
      rows.length > 0 ? listing("Trouble", COLUMNS, rows) : well,
      ...notesOf(findings).map((text) => note(text)),
    );
  };
  const take = (finding: Finding): void => {
    found.set(finding.place, finding);
    draw();
  };
  for (const place of PLACES) {
    const [show, fail] = [
      (troubles: Trouble[]) => take({ place, troubles }),
      (error: unknown) => take({ place, error }),
    ];
    poll(left, { read: place.read, show, fail, pause: PAUSE_MS });
  }
  draw();
  return panel("Trouble", [state], body);
}
