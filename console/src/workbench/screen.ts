// The first screen: an editor for a query, and one for an update.

import { byId } from "../dom";
import { sparqlCall } from "../http";
import type { ResultsPane } from "../results/pane";
import { type Screen, setParameters } from "../routes";
import { titleOf } from "../sparql";
import { prefixesOf } from "../terms";
import { ignoreRepeatedPresses, update } from "../update";
import { QUERY, UPDATE } from "./examples";
import { Panel } from "./panel";

const REPEAT_EVERY_MS = 2000;

function queryPanel(results: ResultsPane): Panel {
  const show = (once: boolean) => () =>
    panel.attempt((subject) =>
      results.show({ title: titleOf(subject.sparql), subject, prefixes: prefixesOf(subject.sparql), once }),
    );
  const [subscribe, run] = [show(false), show(true)];
  const panel: Panel = new Panel("query", QUERY, { "Mod-Enter": subscribe, "Shift-Mod-Enter": run });
  byId("subscribe", HTMLElement).onclick = subscribe;
  byId("run", HTMLElement).onclick = run;
  return panel;
}

/** Returns the panel, and the function that stops it repeating. */
function updatePanel(): [Panel, () => void] {
  const send = () => panel.attempt(({ sparql }) => update(sparqlCall("update", sparql)));
  const panel: Panel = new Panel("update", UPDATE, { "Mod-Enter": send });
  byId("send", HTMLElement).onclick = send;
  for (const id of ["update-editor", "send", "repeat"]) ignoreRepeatedPresses(byId(id, HTMLElement));

  const repeat = byId("repeat", HTMLElement);
  let repeating: symbol | undefined;
  const setRepeating = (next?: symbol): void => {
    repeating = next;
    repeat.ariaPressed = String(next !== undefined);
  };
  repeat.onclick = async () => {
    const mine = repeating ? undefined : Symbol();
    setRepeating(mine);
    while (mine && repeating === mine) {
      if (!(await send()) && repeating === mine) setRepeating();
      await new Promise((resume) => setTimeout(resume, REPEAT_EVERY_MS));
    }
  };
  // So only the text that is shown is ever sent, and never half edited.
  panel.onChange = () => {
    if (repeating) panel.outcome.set("Repeat has stopped, since the text has changed");
    setRepeating();
  };
  return [panel, setRepeating];
}

export function workbenchScreen(results: ResultsPane): Screen {
  const [query, [change, stopRepeating]] = [queryPanel(results), updatePanel()];
  return {
    name: "workbench",
    link: { title: "Workbench" },
    panes: [byId("workbench", HTMLElement), results.dom],
    // Anyone can write a link, so it only fills the editors.
    show: (parameters) => {
      const [queryText, updateText] = [parameters.get("query"), parameters.get("update")];
      if (updateText !== null) change.open({ sparql: updateText }, true);
      if (queryText !== null) {
        const graphs = ["default-graph-uri", "named-graph-uri"].filter((name) => parameters.has(name));
        query.open(
          { sparql: queryText, ...Object.fromEntries(graphs.map((name) => [name, parameters.getAll(name)])) },
          true,
        );
        query.editor.focus();
      }
      // Otherwise a reload would put the link's text in place of later work.
      if (parameters.size > 0) setParameters({});
    },
    forget: () => {
      stopRepeating();
      query.forget();
      change.forget();
    },
  };
}
