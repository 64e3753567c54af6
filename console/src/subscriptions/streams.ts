// Links to the broker's streams and documents. A browser that followed one would send no credentials, so a plain click
// fetches it as the console's client, and shows it in a dialog.

import { copyButton, element, report, setText, showDialog } from "../dom";
import { send, urlOf } from "../http";
import type { Content } from "../parts";

const LONGEST_TEXT = 200_000;
const EVENTS = "text/event-stream";
const DOCUMENTS = "text/turtle, application/trig;q=0.9, application/sparql-results+json;q=0.8, application/json;q=0.7";

/** The pages of a stream, as one of them names the others. The broker may have a public URL that is not the page's. */
const PAGE = /(?<=<)(https?:[^<>\s]*\/subscriptions\/[\w.:-]+\/ldes1?(?:\/[\w/-]*)?)(?=[#>])/;

function withPageLinks(text: string, open: (path: string) => void): Content[] {
  return text.split(PAGE).map((part, index) => {
    return index % 2 === 0 ? part : anchor(part, part.slice(part.lastIndexOf("/subscriptions/") + 1), open);
  });
}

function anchor(text: string, path: string, open: (path: string) => void): HTMLAnchorElement {
  const onclick = (event: MouseEvent): void => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    // A dialog closes when a link in it is followed, and this one stays in it.
    event.stopPropagation();
    open(path);
  };
  return element("a", { href: urlOf(path).href, onclick }, text);
}

/** Events keep their end, and a document its start. Resolves to whether the text was read to its end. */
async function read(path: string, signal: AbortSignal, onText: (text: string) => void): Promise<boolean> {
  const isEvents = path.endsWith("/events");
  const { body } = await send({ path, headers: { accept: isEvents ? EVENTS : DOCUMENTS }, signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let text = "", next = await reader?.read(); next && !next.done; next = await reader?.read()) {
    text = isEvents ? (text + next.value).slice(-LONGEST_TEXT) : text + next.value;
    onText(text.slice(0, LONGEST_TEXT));
    if (text.length > LONGEST_TEXT) {
      await reader?.cancel();
      return false;
    }
  }
  return true;
}

function view(title: string, first: string): void {
  const [address, outcome] = [element("code"), element("output")];
  const text = element("pre", { className: "stream", tabIndex: 0, ariaLabel: "Content" });
  const copy = copyButton("Copy the URL", () => address.textContent);
  const dialog = showDialog(title, address, text, element("footer", {}, outcome, copy));
  let reading = new AbortController();
  dialog.addEventListener("close", () => reading.abort());

  const open = async (path: string): Promise<void> => {
    reading.abort();
    reading = new AbortController();
    const [{ signal }, isEvents] = [reading, path.endsWith("/events")];
    setText(address, urlOf(path).href);
    setText(text, "");
    text.focus();
    report(outcome, isEvents ? "Listening" : "");
    try {
      const isWhole = await read(path, signal, (content) => {
        const followsEnd = isEvents && text.scrollHeight - text.scrollTop - text.clientHeight < 20;
        text.replaceChildren(...(path.includes("/ldes") ? withPageLinks(content, open) : [content]));
        if (followsEnd) text.scrollTop = text.scrollHeight;
      });
      report(outcome, isEvents ? "The stream has ended" : isWhole ? "" : "This is only its start");
    } catch (error) {
      if (!signal.aborted) report(outcome, error);
    }
  };
  open(first);
}

/** `paths` are by the texts of their links. */
export function streamLinks(paths: Record<string, string>): HTMLElement {
  const anchors = Object.entries(paths).map(([text, path]) => anchor(text, path, () => view(text, path)));
  return element("span", { className: "links" }, ...anchors);
}

/** The id is a name, a UUID or `shapes:NAME`, and so needs no encoding. */
export function streamsOf(id: string): HTMLElement {
  const own = `subscriptions/${id}`;
  return streamLinks({ Results: `${own}/results`, Events: `${own}/events`, LDES: `${own}/ldes`, Status: own });
}
