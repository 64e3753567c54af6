// The ways to take a result out of its card.

import { button, copyButton, download, element } from "../dom";
import { workbenchHref } from "../routes";
import { queryForm } from "../sparql";
import type { Row, Rows } from "../terms";
import type { Subject } from "../watch";
import { formatsFor, tabSeparated } from "./export";

/** Each control acts on all the rows that there are when it is pressed. */
export function exportsOf(subject: Subject, current: () => Rows<Row>): HTMLElement {
  const copy = copyButton("Copy", () => tabSeparated(current().variables, current()));
  copy.title = "Copy all rows as a table";
  const isGraph = "sparql" in subject && ["CONSTRUCT", "DESCRIBE"].includes(queryForm(subject.sparql));
  const files = formatsFor(isGraph).map(({ name, extension, type, write }) => {
    const save = () => download(`result.${extension}`, new Blob([write(current().variables, current())], { type }));
    return Object.assign(button(name, save, "quiet"), { title: `Download all rows as ${name}` });
  });
  const title = "Open in the workbench";
  const edit = "sparql" in subject ? element("a", { href: workbenchHref(subject), title }, "Edit") : "";
  return element("div", { className: "actions" }, edit, copy, ...files);
}
