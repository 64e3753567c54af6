/**
 * A processor of the first generation, which passes each message on.
 * @param {{ data(listener: (message: string) => Promise<void>): void }} reader
 * @param {{ push(message: string): Promise<void> }} writer
 * @returns {void}
 */
export function relay(reader, writer) {
  reader.data((message) => writer.push(message));
}
