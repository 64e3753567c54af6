// Puts the screens together. The URL's fragment names the one that is shown.

import { Applications } from "./applications";
import { byId, setText } from "./dom";
import { startLogin } from "./login";
import { ResultsPane } from "./results";
import { Socket } from "./socket";
import { Subscriptions } from "./subscriptions";
import { startWorkbench } from "./workbench";

const SCREENS = ["workbench", "applications", "subscriptions"];

const socket = new Socket((isConnected) => {
  const state = byId("connection", HTMLElement);
  setText(state, isConnected ? "Connected" : "Reconnecting");
  state.className = isConnected ? "state good" : "state waiting";
});
const results = new ResultsPane(socket);
const queryEditor = startWorkbench(results);
const applications = new Applications(results);
const subscriptions = new Subscriptions((query) => {
  location.hash = "workbench";
  showScreen();
  queryEditor.text = query;
  queryEditor.focus();
});

function showScreen(): void {
  const shown = SCREENS.find((screen) => location.hash === `#${screen}`) ?? "workbench";
  for (const screen of SCREENS) byId(screen, HTMLElement).hidden = screen !== shown;
  byId("results", HTMLElement).hidden = shown === "subscriptions";
  for (const link of document.querySelectorAll<HTMLAnchorElement>("nav a")) {
    link.ariaCurrent = link.hash === `#${shown}` ? "page" : null;
  }
  if (shown === "applications") applications.open();
  if (shown === "subscriptions") subscriptions.open();
  else subscriptions.close();
}

byId("theme", HTMLElement).onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};

window.onhashchange = showScreen;
showScreen();
// What one client was shown is not left for the next.
startLogin(() => {
  results.clear();
  applications.clear();
  showScreen();
});
