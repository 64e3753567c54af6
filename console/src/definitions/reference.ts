// The members that a kind's settings can have, folded away until they are asked for.

import { element, messageOf } from "../dom";
import { listing } from "../parts";
import type { Kind, Meaning } from "./kind";
import { meaningsOf } from "./schema";

export function referenceOf(kind: Kind): HTMLElement {
  const details = element("details", { className: "reference" }, element("summary", {}, "What the settings can have"));
  const body = details.appendChild(element("div"));
  details.ontoggle = async () => {
    const columns = [
      { title: "Member", cell: ({ member }: Meaning) => element("code", {}, member) },
      { title: "Meaning", cell: ({ text }: Meaning) => text },
    ];
    const table = meaningsOf(kind).then((all) =>
      listing(
        "Members",
        columns,
        all.filter((it) => it.member !== kind.text?.member),
      ),
    );
    body.replaceChildren(await table.catch(messageOf));
  };
  return details;
}
