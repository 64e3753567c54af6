// The line beside a button that says how its latest press went.

import { report } from "./dom";

const SLOW_MS = 700;

export class Outcome {
  #latest = 0;

  constructor(readonly dom: HTMLElement) {}

  /** What is under way can no longer replace this. */
  set(outcome: unknown): void {
    this.#latest++;
    report(this.dom, outcome);
  }

  /** Shows the text that `work` gives, or else its error, unless `showElsewhere` does. Resolves to whether it went well. */
  async of(work: Promise<unknown>, showElsewhere = (_error: unknown): boolean => false): Promise<boolean> {
    const mine = ++this.#latest;
    const slow = setTimeout(() => mine === this.#latest && report(this.dom, "Waiting for the broker…"), SLOW_MS);
    try {
      const text = await work;
      if (mine === this.#latest) report(this.dom, text ?? "");
      return true;
    } catch (error) {
      // A failure is never dropped, however late it comes.
      this.set(showElsewhere(error) ? "" : error);
      return false;
    } finally {
      clearTimeout(slow);
    }
  }
}
