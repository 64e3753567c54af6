// Places in the console. The URL's fragment is a screen's name and its parameters, as in `#describe?iri=urn:oven`.

import type { Query } from "./sparql";

export interface Screen {
  /** Its name in the fragment. */
  name: string;
  /** Its link in the bar at the top, or else the name of the screen whose link it is under. */
  link: { title: string } | { under: string };
  /** They are in the page while it is shown, side by side where there is room. */
  panes: HTMLElement[];
  /** Called on arrival, for new parameters, and after logging in or out. `left` aborts before the next call, and on leaving. */
  show?(parameters: URLSearchParams, left: AbortSignal): void;
  /** Called when a client logs out, or another takes its place. What one client was shown is not left for the next. */
  forget?(): void;
}

type Parameters = Record<string, string | string[] | undefined>;

/** An array repeats its parameter. */
export function searchOf(parameters: Parameters): string {
  const pairs = Object.entries(parameters).flatMap(([key, values = []]) => [values].flat().map((it) => [key, it]));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

export function hrefOf(name: string, parameters: Parameters = {}): string {
  return `#${name}${searchOf(parameters)}`;
}

/** Opens a query in the workbench, and does not run it. */
export function workbenchHref({ sparql, ...dataset }: Query): string {
  return hrefOf("workbench", { query: sparql, ...dataset });
}

export function currentRoute(): { name: string; parameters: URLSearchParams } {
  const [, name = "", search] = /^#([^?]*)(.*)/s.exec(location.hash) ?? [];
  return { name, parameters: new URLSearchParams(search) };
}

/** Changes the address without showing the screen again, and with no step for Back. */
export function setParameters(parameters: Parameters): void {
  history.replaceState(null, "", hrefOf(currentRoute().name, parameters));
}
