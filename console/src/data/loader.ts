// The form that loads files into a graph, or posts them to a source.

import { OutcomeUnknown } from "@client/errors";
import { randomKey } from "@client/retry";
import { button, element, messageOf, report, setText } from "../dom";
import { amount, bytes, count, duration } from "../format";
import { request, send } from "../http";
import { confirmed, link, panel } from "../parts";
import { currentRoute, hrefOf } from "../routes";
import { forgetVocabulary } from "../vocabulary";
import { type Destination, hasRecords, type Upload, uploadsOf } from "./upload";

const FORMATS =
  "Turtle, TriG, N-Triples, N-Quads, JSON-LD, RDF/XML or HTML, also compressed or zipped. CSV and JSON need ";
const SOURCE = "source:";

const namesOf = (files: File[]): string =>
  files.length > 3 ? count(files.length, "file") : files.map((it) => it.name).join(", ");

/** A source counts in its reply, and the Graph Store in headers. Neither does for a client that may not read. */
async function effectOf(reply: Response): Promise<string> {
  const { headers } = reply;
  const body: Record<string, number | undefined> = await reply.json().catch(() => ({}));
  const { records, added = headers.get("quads-added"), removed = headers.get("quads-removed") } = body;
  const effects = [
    records === undefined ? [] : count(records, "record"),
    added === null ? [] : `${count(Number(added), "triple")} added`,
    Number(removed) ? `${amount(Number(removed))} removed` : [],
  ].flat();
  return effects.length > 0 ? `: ${effects.join(", ")}` : "";
}

export class Loader {
  readonly dom: HTMLElement;
  readonly #onLoad: (destination: Destination) => void;
  readonly #chooser = element("input", { type: "file", multiple: true, hidden: true });
  readonly #chosen = element("b");
  readonly #sources = element("optgroup", { label: "As records, through the source" });
  readonly #into = element(
    "select",
    {},
    new Option("The default graph", "default"),
    new Option("A named graph", "named"),
  );
  readonly #graph = element("input", { spellcheck: false, placeholder: "urn:plant or https://…" });
  readonly #replace = element("input", { type: "checkbox" });
  readonly #graphField = element("label", {}, "Graph IRI", this.#graph);
  readonly #replaceField = element("label", { className: "check" }, this.#replace, "Replace what the graph holds");
  readonly #stop = button("Stop", () => this.#running?.abort());
  readonly #progress = element("progress", { ariaLabel: "Progress" });
  readonly #outcome = element("output");
  #files: File[] = [];
  /** The key of each upload, by its first file. They last while the form is unchanged, so that loading again after a lost
   * reply commits nothing twice. */
  readonly #keys = new Map<File | undefined, string>();
  #running: AbortController | undefined;

  /** Files may be dropped on any screen, where the browser would otherwise leave the console to show them. */
  constructor(onLoad: (destination: Destination) => void) {
    this.#onLoad = onLoad;
    const choose = button("Choose files", () => this.#chooser.click());
    const hint = element("small", {}, FORMATS, link("a source", hrefOf("definitions", { new: "records" })), ".");
    const target = element("div", { className: "drop" }, this.#chosen, choose, hint, this.#chooser);
    const into = element("label", {}, "Into", this.#into);
    const footer = element(
      "footer",
      {},
      element("button", { className: "primary" }, "Load"),
      this.#stop,
      this.#progress,
    );
    const fields = element("div", { className: "fields" }, into, this.#graphField, this.#replaceField, footer);
    const form = element("form", { className: "loader" }, target, fields, this.#outcome);
    this.dom = panel("Load files", [], form);

    this.#chooser.onchange = () => this.#take(this.#chooser.files);
    form.oninput = () => this.#edited();
    form.onsubmit = (event) => {
      event.preventDefault();
      if (!this.#running) this.#load();
    };
    document.ondragover = (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      target.classList.add("over");
    };
    document.ondragleave = () => target.classList.remove("over");
    document.ondrop = (event) => {
      target.classList.remove("over");
      // An editor takes the text of a file that is dropped on it.
      if (!event.dataTransfer?.files.length || event.defaultPrevented) return;
      event.preventDefault();
      if (currentRoute().name !== "data") location.assign(hrefOf("data"));
      this.#take(event.dataTransfer.files);
    };
    this.#draw();
  }

  /** A client that may not write has no sources, and is told so if it loads. */
  async #offerSources(): Promise<void> {
    const all = await request<{ name: string; update?: string }[]>({ path: "sources" }).catch(() => undefined);
    if (!all) return;
    const chosen = this.#into.value;
    this.#sources.replaceChildren(
      ...all.flatMap(({ name, update }) => (update ? new Option(name, SOURCE + name) : [])),
    );
    if (this.#sources.hasChildNodes()) this.#into.append(this.#sources);
    else this.#sources.remove();
    this.#into.value = chosen;
    this.#into.value ||= "default";
    this.#draw();
  }

  clear(): void {
    this.#running?.abort();
    this.#sources.remove();
    this.#into.form?.reset();
    this.#take(null);
  }

  #take(files: FileList | null): void {
    this.#files = [...(files ?? [])];
    // Choosing the same file again, once it has been mended, must count as a change.
    this.#chooser.value = "";
    report(this.#outcome, "");
    this.#edited();
    if (this.#files.length === 0) return;
    this.#into.focus();
    this.#offerSources();
    if (this.#files.some(hasRecords) && !this.#into.value.startsWith(SOURCE)) {
      report(this.#outcome, "Records become triples through a source. Choose one under “Into”, or define one first.");
    }
  }

  #edited(): void {
    this.#keys.clear();
    this.#draw();
  }

  #draw(): void {
    const size = this.#files.reduce((sum, file) => sum + file.size, 0);
    setText(this.#chosen, this.#files.length > 0 ? `${namesOf(this.#files)} (${bytes(size)})` : "Drop files here");
    this.#graphField.hidden = this.#into.value !== "named";
    this.#replaceField.hidden = this.#into.value.startsWith(SOURCE);
    this.#stop.hidden = this.#progress.hidden = !this.#running;
  }

  #destination(): Destination {
    const [into, replace] = [this.#into.value, this.#replace.checked];
    if (into.startsWith(SOURCE)) return { source: into.slice(SOURCE.length) };
    if (into === "default") return { replace };
    const graph = this.#graph.value.trim().replace(/^<(.*)>$/, "$1");
    if (!graph) throw new Error("give the IRI of the graph");
    return { graph, replace };
  }

  async #load(): Promise<void> {
    const [files, done] = [this.#files, [] as string[]];
    try {
      if (files.length === 0) throw new Error("drop a file here, or choose one");
      const destination = this.#destination();
      const uploads = uploadsOf(files, destination);
      if ("replace" in destination && destination.replace) {
        const loss = `Whatever ${destination.graph ?? "the default graph"} holds beyond ${namesOf(files)} is deleted.`;
        if (!(await confirmed("Replace the graph?", "Replace", element("p", {}, loss)))) return;
      }
      this.#running = new AbortController();
      this.#draw();
      for (const upload of uploads) {
        done.push(await this.#send(upload, this.#running.signal));
        this.#files = this.#files.filter((file) => !upload.files.includes(file));
        forgetVocabulary();
        this.#onLoad(destination);
      }
      report(this.#outcome, done.join(" "));
    } catch (error) {
      report(this.#outcome, new Error([...done, this.#explain(error)].join(" ")));
    } finally {
      this.#running = undefined;
      this.#draw();
    }
  }

  #explain(error: unknown): string {
    const again = "It is safe to press Load again: the files are loaded at most once.";
    if (this.#running?.signal.aborted) return `Stopped. If all had been sent, it may still be committed. ${again}`;
    if (error instanceof OutcomeUnknown) return `The outcome is unknown: ${messageOf(error.cause)}. ${again}`;
    return `Not loaded: ${messageOf(error)}`;
  }

  /** Says what it has done. */
  async #send({ files, call }: Upload, signal: AbortSignal): Promise<string> {
    const [names, started] = [namesOf(files), performance.now()];
    // A file that has changed since it was chosen, or a folder, would fail like a broken connection.
    for (const file of files) {
      await file
        .slice(0, 1)
        .arrayBuffer()
        .catch(() => {
          throw new Error(`${file.name} cannot be read. Choose it again if it has changed, and zip a folder first`);
        });
    }
    const onProgress = (sent: number, total: number): void => {
      if (sent < total) Object.assign(this.#progress, { max: total, value: sent });
      else this.#progress.removeAttribute("value");
      report(
        this.#outcome,
        sent < total ? `Sending ${names}: ${bytes(sent)} of ${bytes(total)}` : `The broker is reading ${names}`,
      );
    };
    onProgress(
      0,
      files.reduce((sum, file) => sum + file.size, 0),
    );
    const idempotencyKey = this.#keys.get(files[0]) ?? randomKey();
    this.#keys.set(files[0], idempotencyKey);
    const reply = await send({ ...call, idempotencyKey, onProgress, signal });
    return `Loaded ${names} in ${duration(performance.now() - started)}${await effectOf(reply)}.`;
  }
}
