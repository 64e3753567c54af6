// One row with nothing left out.

import { element, showDialog } from "../dom";
import { termElement } from "../render";
import type { Prefixes, Row } from "../terms";

export function showRow(variables: string[], row: Row, prefixes: Prefixes): void {
  const entries = variables.flatMap((name) => {
    const term = row[name];
    const value = term ? termElement(term, prefixes) : element("small", {}, "unbound");
    if (term?.type === "uri") value.textContent = term.value;
    return [element("dt", {}, `?${name}`), element("dd", {}, value)];
  });
  showDialog("Row", element("dl", { className: "detail", tabIndex: 0 }, ...entries));
}
