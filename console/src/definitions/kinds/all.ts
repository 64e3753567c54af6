import type { Kind } from "../kind";
import { mirrors } from "./mirrors";
import { models } from "./models";
import { rules } from "./rules";
import { shapes } from "./shapes";
import { sources } from "./sources";
import { subscriptions } from "./subscriptions";

/** In the order in which data passes through them. */
export const KINDS: Kind[] = [sources, mirrors, shapes, rules, models, subscriptions];
