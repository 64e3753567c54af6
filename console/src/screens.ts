// Every screen, in the order of their links. The first is where the console opens.

import { applicationsScreen } from "./applications/screen";
import { descriptionScreen } from "./data/description";
import { dataScreen } from "./data/screen";
import { definitionsScreen } from "./definitions/screen";
import { overviewScreen } from "./overview/screen";
import { ResultsPane } from "./results/pane";
import type { Screen } from "./routes";
import { subscriptionsScreen } from "./subscriptions/screen";
import { workbenchScreen } from "./workbench/screen";

export function makeScreens(): [Screen, ...Screen[]] {
  const results = new ResultsPane();
  return [
    workbenchScreen(results),
    dataScreen(),
    descriptionScreen(),
    definitionsScreen(),
    applicationsScreen(results),
    subscriptionsScreen(),
    overviewScreen(),
  ];
}
