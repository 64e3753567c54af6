// JSON whose numbers keep their digits. A seed, or an id in a push's body, may have more than a double holds.

const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };

/** A long integer becomes an object that `JSON.stringify` writes as it was read, in browsers that have those. */
export function parse<T>(text: string): T {
  return JSON.parse(text, (_, value, { source }: { source?: string } = {}) => {
    const isLong = Number.isInteger(value) && !Number.isSafeInteger(value);
    return isLong && source && rawJSON ? rawJSON(source) : value;
  });
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !("rawJSON" in value);
}

const WIDTH = 72;

/** What is short stays on one line. */
export function pretty(value: unknown, indent = ""): string {
  const isList = Array.isArray(value);
  if (!isList && !isObject(value)) return JSON.stringify(value);
  const inner = `${indent}  `;
  const parts = Object.entries(value).map(
    ([key, it]) => `${isList ? "" : `${JSON.stringify(key)}: `}${pretty(it, inner)}`,
  );
  const line = isList ? `[${parts.join(", ")}]` : `{ ${parts.join(", ")} }`.replace(/^{ {2}}$/, "{}");
  if (parts.length === 0 || (indent && inner.length + line.length <= WIDTH && !line.includes("\n"))) return line;
  return `${isList ? "[" : "{"}\n${inner}${parts.join(`,\n${inner}`)}\n${indent}${isList ? "]" : "}"}`;
}
