// What is particular to one kind of definition. All else in this folder serves every kind.

import type { Tone } from "../dom";
import type { Content } from "../parts";
import type { Page } from "../subscriptions/status";

/** The body of a PUT. */
export type Members = Record<string, unknown>;

export interface Status {
  name: string;
  state: string;
  /** The reason for any trouble. */
  error?: string | null;
  /** The names of its secrets, such as `mqtt.password`. */
  withheld?: string[];
}

/** A member that is SPARQL or Turtle, and so has an editor of its own. */
export interface TextMember {
  member: string;
  label: string;
  /** Whether it is an array of texts. */
  isList?: boolean;
}

export interface Example {
  /** Its name in the address. */
  id: string;
  title: string;
  description: string;
  members: Members;
}

/** What a member means, for the reference under the editor. */
export interface Meaning {
  member: string;
  text: string;
}

export interface Kind<S extends Status = Status> {
  /** Its route is `/PATH/NAME`. */
  path: string;
  title: string;
  /** That of a PUT's body, in `/openapi.json`. */
  schema: string;
  text?: TextMember;
  examples: Example[];
  /** What a deletion takes with it, and what it leaves. */
  deletion: string;
  /** A few words for the list. */
  summary(status: S): string;
  /** Its state in full. This is drawn again every second. */
  details(status: S): Content[];
  /** The request that runs it now, below its own route. */
  run?(status: S): { label: string; route: string } | undefined;
  /** Whether sending the same definition again makes it try again at once. */
  isRetriedByPut?(status: S): boolean;
  /** Whether the client may look at it, and not change it. */
  isReadOnly?(status: S): boolean;
  /** A result that is kept current until `closed`. */
  results?(status: S, closed: AbortSignal): HTMLElement | undefined;
  /** A tool under the editor, which works on the members as they are being edited. */
  tool?(members: () => Members): HTMLElement;
  /** Meanings beyond those in the schema. */
  meanings?(): Promise<Meaning[]>;

  /** By default the reply to a GET is the status. */
  statusOf?(reply: never): S;
  /** By default the status has the members. */
  membersOf?(status: S, signal: AbortSignal): Promise<Members>;
  /** By default the whole list is fetched, and searched in the page. */
  list?(search: string, limit: number, signal: AbortSignal): Promise<Page<S>>;
}

const BUSY = ["copying", "connecting", "training"];

export function toneOf({ state, error }: Status): Tone {
  return error ? "bad" : BUSY.includes(state) ? "waiting" : "good";
}
