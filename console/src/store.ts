// What outlasts a reload. No credentials and no rows are kept.

/** The tab alone, or the browser with all its tabs. */
type Place = "sessionStorage" | "localStorage";

/** Brokers under different paths of one origin are kept apart. */
const keyOf = (name: string): string => `triplewire:${location.pathname.replace(/\/?$/, "/")}${name}`;

export function recall<T>(name: string, place: Place = "sessionStorage"): T | undefined {
  try {
    return JSON.parse(window[place].getItem(keyOf(name)) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

/** `undefined` removes it. */
export function keep(name: string, value: unknown, place: Place = "sessionStorage"): void {
  try {
    // If the new value does not fit, the old one must not come back in its place.
    window[place].removeItem(keyOf(name));
    if (value !== undefined) window[place].setItem(keyOf(name), JSON.stringify(value));
  } catch {
    // The console works without storage, which may be full or turned off.
  }
}
