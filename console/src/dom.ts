// Strings reach the page only as text nodes and properties. The content security policy refuses to parse them as markup.

import { Disconnected, Refused } from "@client/errors";

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function button(text: string, onclick: () => void, className = ""): HTMLButtonElement {
  return element("button", { type: "button", className, onclick }, text);
}

export function byId<T extends HTMLElement>(id: string, kind: new () => T): T {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`the page has no ${kind.name} #${id}`);
}

/** Leaves an unchanged text alone, so that it stays selected and is not announced again. */
export function setText(node: Node, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

/** Makes `children` those of `parent`. One that keeps its order is not moved, so it keeps its focus and animation. */
export function arrange(parent: Element, children: Element[]): void {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof Refused) return error.details.error_description || `the reply had status ${error.status}`;
  if (error instanceof Disconnected) return "the broker cannot be reached";
  return error instanceof Error ? error.message : String(error);
}

/** Says how something went: a text, or an error. */
export function report(output: HTMLElement, outcome: unknown): void {
  output.classList.toggle("failed", typeof outcome !== "string");
  setText(output, messageOf(outcome));
}

export type Tone = "good" | "waiting" | "bad" | "plain";

/** Makes `badge` a coloured label. */
export function setState(badge: HTMLElement, text: string, tone: Tone): void {
  setText(badge, text);
  badge.className = `state ${tone}`;
}

/** Has the browser save a file. */
export function download(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function closeButton(onclick: () => void): HTMLButtonElement {
  return Object.assign(button("✕", onclick, "quiet"), { ariaLabel: "Close", title: "Close" });
}

/** It is in the page until it is closed, a link in it is followed, or the screen or the client changes. */
export function showDialog(title: string, ...content: Node[]): HTMLDialogElement {
  const close = (): void => dialog.close();
  const header = element("header", {}, element("h2", {}, title), closeButton(close));
  const dialog = element("dialog", { className: "sheet", ariaLabel: title }, header, ...content);
  dialog.onclose = () => dialog.remove();
  dialog.addEventListener("click", ({ target }) => target instanceof HTMLAnchorElement && close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** `navigator.clipboard` is missing on plain HTTP beyond loopback. */
async function copy(text: string): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const fill = (event: ClipboardEvent): void => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("copy", fill, { capture: true });
  const isDone = document.execCommand("copy");
  document.removeEventListener("copy", fill, { capture: true });
  if (!isDone) throw new Error("the browser does not allow copying");
}

/** It says for a moment how it went. */
export function copyButton(label: string, read: () => string): HTMLButtonElement {
  const onclick = async (): Promise<void> => {
    made.textContent = await copy(read()).then(
      () => "Copied",
      () => "Not copied",
    );
    setTimeout(() => setText(made, label), 1500);
  };
  const made = button(label, onclick, "quiet");
  return made;
}
