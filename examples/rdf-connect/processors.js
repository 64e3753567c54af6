import { Processor } from "@rdfc/js-runner";

const PREFIXES = `@prefix ex: <https://example.org/> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .`;

/** @type {[sensor: string, celsius: number][]} */
const READINGS = [
  ["attic", 24],
  ["cellar", 12],
  ["attic", 31],
  ["attic", 35],
  ["kitchen", 33],
  ["attic", 22],
  ["attic", 32],
];

/** Sends a few readings, each as one message. */
export class Sensors extends Processor {
  async init() {}
  async transform() {}

  /** @returns {Promise<void>} */
  async produce() {
    for (const [sensor, celsius] of READINGS) {
      await this.output.string(`${PREFIXES} ex:${sensor} ex:celsius ${celsius} .`);
    }
    await this.output.close();
  }
}

/** Raises an alert for each sensor that has become too hot. */
export class Alarm extends Processor {
  async init() {}
  async produce() {}

  /** @returns {Promise<void>} */
  async transform() {
    for await (const triples of this.input.strings()) {
      for (const [sensor] of triples.matchAll(/^<[^>]*>/gm)) {
        this.logger.info(`${sensor} is too hot`);
        const now = `"${new Date().toISOString()}"^^xsd:dateTime`;
        await this.output.string(`${PREFIXES} [] a ex:Alert; ex:about ${sensor}; ex:at ${now} .`);
      }
    }
    await this.output.close();
  }
}
