// The members of each kind of definition, as the broker's OpenAPI document has them.

import { request } from "../http";
import type { Kind, Meaning } from "./kind";

interface Schema {
  $ref?: string;
  anyOf?: Schema[];
  description?: string;
  type?: string;
  enum?: string[];
  items?: Schema;
  writeOnly?: boolean;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
}

type Schemas = Record<string, Schema>;

let known: Schemas | undefined;

async function schemas(): Promise<Schemas> {
  known ??= (await request<{ components: { schemas: Schemas } }>({ path: "openapi.json" })).components.schemas;
  return known;
}

/** The schema, and all that it may stand for. */
function alternatives(schema: Schema, all: Schemas): Schema[] {
  const named = all[schema.$ref?.split("/").at(-1) ?? ""];
  return [schema, ...[named ?? [], schema.anyOf ?? []].flat().flatMap((it) => alternatives(it, all))];
}

function meaningsIn(schema: Schema, prefix: string, all: Schemas): Meaning[] {
  return alternatives(schema, all).flatMap(({ properties = {}, additionalProperties: others }) => [
    ...Object.entries(properties).flatMap(([name, member]) => {
      const each = alternatives(member, all);
      const choices = each
        .map((it) => it.enum ?? it.items?.enum)
        .find(Boolean)
        ?.join(", ");
      const description = member.writeOnly ? member.description : each.find((it) => it.description)?.description;
      const text = [description, choices && `Its values: ${choices}.`, member.writeOnly && "It is a secret."];
      const own = {
        member: prefix + name,
        text: text.filter(Boolean).join(" ") || `Of the type ${each.find((it) => it.type)?.type}.`,
      };
      return member.writeOnly ? own : [own, ...meaningsIn(member, `${own.member}.`, all)];
    }),
    ...(typeof others === "object" ? meaningsIn(others, `${prefix}NAME.`, all) : []),
  ]);
}

export async function memberNames({ schema }: Kind): Promise<string[]> {
  return Object.keys((await schemas())[schema]?.properties ?? {});
}

export async function meaningsOf(kind: Kind): Promise<Meaning[]> {
  const all = await schemas();
  return [...meaningsIn(all[kind.schema] ?? {}, "", all), ...((await kind.meanings?.()) ?? [])];
}
