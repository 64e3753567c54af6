// Processors for the tests and the benchmark, declared in processors.ttl.
import { deepStrictEqual } from "node:assert";
import { appendFileSync, createReadStream, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Processor } from "@rdfc/js-runner";

class Quiet extends Processor {
  async init() {}
  async transform() {}
  async produce() {}
}

/** Streams each file as one message, in chunks that may end inside a character. */
export class Send extends Quiet {
  /** @returns {Promise<void>} */
  async produce() {
    for (const file of this.files) {
      await this.output.stream(createReadStream(file, { highWaterMark: 999_983 }));
    }
    await this.output.close();
  }
}

/** Appends each message to a file, as a line of JSON, and then takes its time to acknowledge. */
export class Record extends Quiet {
  /** @returns {Promise<void>} */
  async transform() {
    for await (const message of this.input.strings()) {
      if (this.file) appendFileSync(this.file, `${JSON.stringify(message)}\n`);
      if (this.millis) await sleep(this.millis);
    }
  }
}

/** Times the same messages to another runner, into the broker, and back out of it, in turns. */
export class Measure extends Quiet {
  /** @returns {Promise<void>} */
  async init() {
    this.notifications = this.input.strings()[Symbol.asyncIterator]();
  }

  /** @returns {Promise<void>} */
  async produce() {
    // A message is acknowledged when the next is asked for, so the feed waits between the turns.
    await this.notifications.next();
    const rounds = [];
    for (let round = 0; round < this.rounds; round++) {
      const triple = (n) => `<urn:sensor:${round}:${n}> <urn:reading> "${"7".repeat(150)}" .\n`;
      const message = (_, m) =>
        Array.from({ length: this.triples }, (_, n) => triple(m * this.triples + n)).join("");
      const messages = Array.from({ length: this.count }, message);
      const back = [];
      rounds.push({
        between: await rate(messages, (message) => send(this.peer, message)),
        into: await rate(messages, (message) => send(this.output, message)),
        outOf: await rate(messages, async () => back.push((await this.notifications.next()).value)),
      });
      const lines = (message) => message.split("\n").sort();
      deepStrictEqual(back.map(lines), messages.map(lines));
    }
    writeFileSync(this.file, `${JSON.stringify(rounds)}\n`);
  }
}

/**
 * Streams a message above 1 MiB, as the broker does.
 * @param {import("@rdfc/js-runner").Writer} writer
 * @param {string} message
 * @returns {Promise<void>}
 */
function send(writer, message) {
  const size = 1 << 20;
  if (message.length <= size) return writer.string(message);
  const chunk = (_, n) => Buffer.from(message.slice(n * size, (n + 1) * size));
  return writer.stream(Array.from({ length: Math.ceil(message.length / size) }, chunk));
}

/**
 * @param {string[]} messages
 * @param {(message: string) => Promise<unknown>} pass
 * @returns {Promise<number>} messages a second
 */
async function rate(messages, pass) {
  const start = performance.now();
  for (const message of messages) await pass(message);
  return (messages.length * 1000) / (performance.now() - start);
}
