// The screen of definitions: their list, and beside it one of them, a new one, or the examples to begin from.

import { element } from "../dom";
import { link } from "../parts";
import { hrefOf, type Screen } from "../routes";
import { Catalog } from "./catalog";
import { Form } from "./form";
import type { Example, Kind } from "./kind";
import { KINDS } from "./kinds/all";
import { View } from "./view";

const EXAMPLES = KINDS.flatMap((kind) => kind.examples.map((example) => ({ kind, example })));

function gallery(): HTMLElement {
  const choices = EXAMPLES.map(({ kind, example: { id, title, description } }) => {
    const parts = [element("small", {}, kind.title), element("b", {}, title), description];
    return element("a", { className: "card", href: hrefOf("definitions", { new: id }) }, ...parts);
  });
  const heading = element("h2", {}, "Begin from an example");
  return element("div", { className: "stack" }, heading, element("div", { className: "gallery" }, ...choices));
}

export function definitionsScreen(): Screen {
  const catalog = new Catalog();
  const detail = element("div", { className: "opened", tabIndex: -1, role: "region", ariaLabel: "Chosen definition" });
  const back = link("All definitions", hrefOf("definitions"), "back");
  const create = link("New definition", hrefOf("definitions", { new: "" }), "button primary");
  const toolbar = element(
    "div",
    { className: "toolbar" },
    element("h2", {}, "Definitions"),
    back,
    element("span", {}, create),
  );
  const pane = element("div", { id: "definitions", className: "pane" }, toolbar, catalog.dom, detail);
  /** The one that is shown, and those with unsaved edits, by address. They may hold secrets, so they are never stored. */
  const forms = new Map<string, Form>();

  const drop = (isDropped: (form: Form) => boolean): void => {
    for (const [href, form] of forms) {
      if (!isDropped(form)) continue;
      form.destroy();
      forms.delete(href);
    }
  };
  const formAt = (href: string, kind: Kind, start: string | Example): Form => {
    const form = forms.get(href) ?? new Form(kind, start);
    forms.set(href, form);
    return form;
  };
  const creation = (kind: Kind, example: Example, left: AbortSignal): HTMLElement => {
    const form = formAt(hrefOf("definitions", { new: example.id }), kind, example);
    form.onSave = ({ name }) => {
      drop((it) => it === form);
      if (!left.aborted) location.replace(hrefOf("definitions", { kind: kind.path, name }));
    };
    const heading = element("hgroup", {}, element("h2", {}, example.title), element("p", {}, example.description));
    return element("div", { className: "stack" }, heading, form.dom);
  };
  addEventListener("beforeunload", (event) => {
    if ([...forms.values()].some((form) => form.isEdited)) event.preventDefault();
  });

  return {
    name: "definitions",
    link: { title: "Definitions" },
    panes: [pane],
    show: (parameters, left) => {
      drop((form) => !form.isEdited);
      const [kind, name] = [KINDS.find(({ path }) => path === parameters.get("kind")), parameters.get("name")];
      const start = EXAMPLES.find(({ example }) => example.id === parameters.get("new"));
      const href = hrefOf("definitions", { kind: kind?.path, name: name ?? undefined });
      catalog.follow(href, left);
      if (kind && name)
        detail.replaceChildren(new View({ kind, name }, formAt(href, kind, name), left, () => catalog.refresh()).dom);
      else detail.replaceChildren(start ? creation(start.kind, start.example, left) : gallery());
      // Where only one of the two fits, the address says which.
      pane.classList.toggle("chosen", parameters.size > 0);
      detail.scrollTop = 0;
      if (parameters.size > 0) detail.focus();
    },
    forget: () => {
      drop(() => true);
      catalog.clear();
      detail.replaceChildren();
    },
  };
}
