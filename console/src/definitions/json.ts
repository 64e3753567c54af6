// JSON whose numbers keep their digits. A seed may have more than a double holds, and a push's body may need its `1.0`.

const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };

/** A number that `JSON.stringify` would change becomes an object that it writes as it was read, in browsers that have those. */
export function parseExactly(text: string): unknown {
  return JSON.parse(text, (_, value, { source }: { source?: string } = {}) => {
    const wouldChange = typeof value === "number" && String(value) !== source;
    return wouldChange && source && rawJSON ? rawJSON(source) : value;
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
