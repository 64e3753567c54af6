// The first screen: an editor for a query, and one for an update.

import { byId, messageOf, report } from "../dom";
import { Editor } from "../editor";
import { sparqlCall } from "../http";
import type { Source } from "../results/card";
import type { ResultsPane } from "../results/pane";
import { type Screen, setParameters } from "../routes";
import { titleOf } from "../sparql";
import { prefixesOf } from "../terms";
import { ignoreRepeatedPresses, update } from "../update";

const REPEAT_EVERY_MS = 2000;

const QUERY = `PREFIX : <urn:demo:>

SELECT ?room ?celsius
FROM :house
WHERE { ?room :celsius ?celsius }
ORDER BY ?room`;

const UPDATE = `PREFIX : <urn:demo:>

# Each room gets a little warmer or colder.
WITH :house
DELETE { ?room :celsius ?old }
INSERT { ?room :celsius ?new }
WHERE {
  VALUES (?room ?usual) {
    (:attic 26) (:cellar 14) (:kitchen 22) (:office 18)
  }
  OPTIONAL { ?room :celsius ?old }
  BIND (?usual + FLOOR(RAND() * 30) / 10 AS ?new)
}`;

function sourceOf(sparql: string): Source {
  return { title: titleOf(sparql), subject: { sparql }, prefixes: prefixesOf(sparql) };
}

/** Runs `text`, and tells how it went at or beside the editor. Resolves to whether it went well. */
async function attempt(
  editor: Editor,
  output: HTMLElement,
  operation: (text: string) => Promise<unknown>,
  text = editor.text,
): Promise<boolean> {
  editor.clearFault();
  try {
    report(output, (await operation(text)) ?? "");
    return true;
  } catch (error) {
    report(output, editor.text === text && editor.showFault(messageOf(error)) ? "" : error);
    return false;
  }
}

function queryEditor(results: ResultsPane): Editor {
  const output = byId("query-outcome", HTMLElement);
  const subscribe = () => attempt(editor, output, (sparql) => results.show(sourceOf(sparql)));
  const run = () => attempt(editor, output, (sparql) => results.show({ ...sourceOf(sparql), once: true }));
  const keys = { "Mod-Enter": subscribe, "Shift-Mod-Enter": run };
  const editor: Editor = new Editor(byId("query-editor", HTMLElement), "Query", QUERY, keys);
  byId("subscribe", HTMLElement).onclick = subscribe;
  byId("run", HTMLElement).onclick = run;
  return editor;
}

function updateEditor(): void {
  const output = byId("update-outcome", HTMLElement);
  const send = (text?: string) => attempt(editor, output, (sparql) => update(sparqlCall("update", sparql)), text);
  const keys = { "Mod-Enter": send };
  const editor: Editor = new Editor(byId("update-editor", HTMLElement), "Update", UPDATE, keys);
  byId("send", HTMLElement).onclick = () => send();
  for (const id of ["update-editor", "send", "repeat"]) ignoreRepeatedPresses(byId(id, HTMLElement));

  const repeat = byId("repeat", HTMLElement);
  // The text is fixed at the start, so that an update is never sent half edited.
  let repeated: { text: string } | undefined;
  const setRepeated = (next: typeof repeated): void => {
    repeated = next;
    repeat.ariaPressed = String(next !== undefined);
  };
  repeat.onclick = async () => {
    const mine = repeated ? undefined : { text: editor.text };
    setRepeated(mine);
    while (mine && repeated === mine) {
      if (!(await send(mine.text)) && repeated === mine) setRepeated(undefined);
      await new Promise((resume) => setTimeout(resume, REPEAT_EVERY_MS));
    }
  };
}

export function workbenchScreen(results: ResultsPane): Screen {
  updateEditor();
  const query = queryEditor(results);
  return {
    name: "workbench",
    link: { title: "Workbench" },
    panes: [byId("workbench", HTMLElement), results.dom],
    show: (parameters) => {
      const text = parameters.get("query");
      if (text === null) return;
      query.text = text;
      query.focus();
      setParameters({});
    },
    forget: () => results.clear(),
  };
}
