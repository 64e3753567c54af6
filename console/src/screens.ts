// Every screen, in the order of their links. The first is where the console opens.

import { applicationsScreen } from "./applications/screen";
import { byId } from "./dom";
import { ResultsPane } from "./results/pane";
import { type Screen, workbenchHref } from "./routes";
import { Subscriptions } from "./subscriptions";
import { workbenchScreen } from "./workbench/screen";

function subscriptionsScreen(): Screen {
  const list = new Subscriptions((sparql) => location.assign(workbenchHref({ sparql })));
  return {
    name: "subscriptions",
    link: { title: "Subscriptions" },
    panes: [byId("subscriptions", HTMLElement)],
    show: (_, left) => {
      list.open();
      left.onabort = () => list.close();
    },
  };
}

export function makeScreens(): [Screen, ...Screen[]] {
  const results = new ResultsPane();
  return [workbenchScreen(results), applicationsScreen(results), subscriptionsScreen()];
}
