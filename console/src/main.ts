// Puts the console together, and shows the screen that the URL's fragment names.

import { watchConnection } from "./connection";
import { byId, element } from "./dom";
import { startLogin } from "./login";
import { currentRoute, hrefOf } from "./routes";
import { makeScreens } from "./screens";
import { sessionEvents } from "./session";
import { keep, recall } from "./store";

const screens = makeScreens();
const panes = new Set(screens.flatMap((screen) => screen.panes));
const links = screens.flatMap(({ name, link }) =>
  "title" in link ? element("a", { href: hrefOf(name) }, link.title) : [],
);
let visit = new AbortController();

function showScreen(): void {
  const { name, parameters } = currentRoute();
  const screen = screens.find((it) => it.name === name) ?? screens[0];
  const main = byId("main", HTMLElement);
  for (const pane of panes) pane.hidden = !screen.panes.includes(pane);
  main.classList.toggle("split", screen.panes.length > 1);
  const current = hrefOf("under" in screen.link ? screen.link.under : screen.name);
  for (const link of links) link.ariaCurrent = link.hash === current ? "page" : null;
  for (const dialog of document.querySelectorAll<HTMLDialogElement>("dialog.sheet")) dialog.close();
  visit.abort();
  visit = new AbortController();
  screen.show?.(parameters, visit.signal);
}

function startTheme(): void {
  const { style } = document.documentElement;
  style.colorScheme = recall("theme", "localStorage") ?? "";
  byId("theme", HTMLElement).onclick = () => {
    const isDark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
    keep("theme", style.colorScheme, "localStorage");
  };
}

byId("screens", HTMLElement).append(...links);
byId("main", HTMLElement).append(...[...panes].filter((pane) => !pane.isConnected));
window.onhashchange = showScreen;
sessionEvents.addEventListener("parting", () => {
  for (const screen of screens) screen.forget?.();
});
sessionEvents.addEventListener("change", showScreen);
startTheme();
showScreen();
startLogin();
watchConnection();
