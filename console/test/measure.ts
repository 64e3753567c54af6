// Measures the console while a result of 10,000 rows changes, and prints the figures.
// The argument is the number of updates a second. Each replaces one row, so it makes two changes.

import { setTimeout as sleep } from "node:timers/promises";
import { Console, launch, serve } from "./harness";

const ROWS = 10_000;
const SECONDS = 10;
const WRITERS = 10;
const updatesPerSecond = Number(process.argv[2] ?? 500);

function spread(milliseconds: number[]): string {
  const sorted = milliseconds.toSorted((x, y) => x - y);
  const at = (share: number) => sorted[Math.floor(share * (sorted.length - 1))]?.toFixed(1);
  return `median ${at(0.5)} ms, 99th percentile ${at(0.99)} ms, longest ${at(1)} ms (${sorted.length} samples)`;
}

const cleanUps: (() => unknown)[] = [];
const scope = { after: (cleanUp: () => unknown) => cleanUps.unshift(cleanUp) };
try {
  const browser = await launch();
  scope.after(() => browser.close());
  const broker = await serve(scope);
  const triple = (lamp: number, watts: number): string => `<urn:lamp:${lamp}> <urn:watts> ${watts} .`;
  const watts = Array.from({ length: ROWS }, (_, lamp) => lamp % 100);
  await broker.update(`INSERT DATA { ${watts.map((value, lamp) => triple(lamp, value)).join("")} }`);
  const ui = await Console.open(scope, browser, broker.url);
  await ui.subscribe("SELECT ?lamp ?watts { ?lamp <urn:watts> ?watts } ORDER BY ?lamp");
  await ui.sees("10,000 rows");
  await ui.type("Update", "# ");

  const timings = await ui.page.evaluateHandle(() => {
    const [frames, keys]: [number[], number[]] = [[], []];
    const tick = (before: number) => (now: number) => {
      frames.push(now - before);
      requestAnimationFrame(tick(now));
    };
    requestAnimationFrame((now) => requestAnimationFrame(tick(now)));
    // A task that is queued during a frame runs after that has been drawn.
    document.onkeydown = ({ timeStamp }) =>
      requestAnimationFrame(() => setTimeout(() => keys.push(performance.now() - timeStamp)));
    return { frames, keys };
  });

  const started = performance.now();
  const updates = updatesPerSecond * SECONDS;
  const write = async (first: number): Promise<void> => {
    for (let turn = first; turn < updates; turn += WRITERS) {
      await sleep(Math.max(started + (turn * 1000) / updatesPerSecond - performance.now(), 0));
      const lamp = (turn * 7919) % ROWS;
      const old = watts[lamp] ?? 0;
      watts[lamp] = old + 1;
      await broker.update(`DELETE DATA { ${triple(lamp, old)} } ; INSERT DATA { ${triple(lamp, old + 1)} }`);
    }
  };
  const writing = Promise.all(Array.from({ length: WRITERS }, (_, first) => write(first))).then(() =>
    performance.now(),
  );
  await ui.page.keyboard.type("x".repeat(SECONDS * 8), { delay: 100 });
  const seconds = ((await writing) - started) / 1000;
  const { frames, keys } = await timings.jsonValue();

  const ended = performance.now();
  await broker.update("INSERT DATA { <urn:a> <urn:watts> 0 }");
  await ui.page.getByText("urn:a", { exact: true }).waitFor();
  console.log(`${ROWS} rows, ${Math.round((2 * updates) / seconds)} changes a second for ${seconds.toFixed(1)} s`);
  console.log(`Between frames: ${spread(frames)}`);
  console.log(`From a key to its frame: ${spread(keys)}`);
  console.log(`One more row was in the table after ${Math.round(performance.now() - ended)} ms`);
} finally {
  for (const cleanUp of cleanUps) await cleanUp();
}
