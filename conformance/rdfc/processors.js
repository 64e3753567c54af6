// Processors for the tests and the benchmark, declared in processors.ttl.
import { strictEqual } from "node:assert";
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
      const triple = (_, n) => `<urn:sensor:${round}:${n}> <urn:reading> "${"7".repeat(150)}" .\n`;
      const messages = Array.from({ length: this.count }, triple);
      const arrives = async (sent) => strictEqual((await this.notifications.next()).value, sent);
      rounds.push({
        between: await rate(messages, (message) => this.peer.string(message)),
        into: await rate(messages, (message) => this.output.string(message)),
        outOf: await rate(messages, arrives),
      });
    }
    writeFileSync(this.file, `${JSON.stringify(rounds)}\n`);
  }
}

/**
 * @param {string[]} messages
 * @param {(message: string) => Promise<void>} pass
 * @returns {Promise<number>} messages a second
 */
async function rate(messages, pass) {
  const start = performance.now();
  for (const message of messages) await pass(message);
  return (messages.length * 1000) / (performance.now() - start);
}
