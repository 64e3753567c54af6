// Replicates the LDES 1.0 view with ldes-client. `Consumer` checks that members come once and in order.

import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { replicateLDES } from "ldes-client";
import { Consumer, change, define, dim, FORMS, remove } from "./streams.js";

/**
 * Runs the client until it ends or `isDone`, and returns how many members it gave.
 * @type {(consumer: Consumer, options: object, isDone?: () => boolean) => Promise<number>}
 */
async function replicate(consumer, options, isDone = () => false) {
  const [client, before] = [replicateLDES(options, "ascending"), consumer.seen.size];
  for await (const member of client.stream()) {
    consumer.take(member.id, member.quads);
    if (isDone()) break;
  }
  // The stream ends a moment before the client lets go of its saved state.
  await client.clientStateManager.close();
  return consumer.seen.size - before;
}

/** @param {import("node:test").TestContext} context */
async function folder(context) {
  const path = await mkdtemp(join(tmpdir(), "ldes-client-"));
  context.after(() => rm(path, { recursive: true }));
  return path;
}

/** @type {(url: string, sequence: number) => Promise<void>} */
async function trimmedUpTo(url, sequence) {
  while (!(await (await fetch(url)).text()).includes(`/snapshot/${sequence}`)) await setTimeout(50);
}

for (const [form, settings] of Object.entries(FORMS)) {
  const hasEntities = form === "entities";

  test(`replicates ${form}`, async (context) => {
    const url = `${await define(context, settings)}/ldes1`;
    await change(url);
    for (const options of [{ url }, { url: `${url}#stream`, loose: true }]) {
      const consumer = new Consumer();
      assert.equal(await replicate(consumer, options), hasEntities ? 30 : 13);
      await consumer.assertEquals(settings.sparql);
    }
  });

  test(`keeps ${form} in order when the first page is slow`, async (context) => {
    const [url, consumer] = [`${await define(context, settings)}/ldes1`, new Consumer()];
    await change(url);
    const slow = async (target, init) => {
      if (/page\/0(\/by\/4\/0)?$/.test(target)) await setTimeout(300);
      return fetch(target, init);
    };
    // With many members of its own, the root is not the first page to be done.
    for (const value of [20, 21, 22]) await dim([0], value);
    await replicate(consumer, { url, fetch: slow, concurrentFetches: 3 });
    await consumer.assertEquals(settings.sparql);
  });

  test(`follows ${form} under concurrent writers`, async (context) => {
    const [url, consumer] = [`${await define(context, settings)}/ldes1`, new Consumer()];
    const write = async (lamp) => {
      for (let value = 1; value <= 25; value++)
        await Promise.all([dim([lamp], value), setTimeout(20)]);
    };
    const options = { url, polling: true, pollInterval: 10 };
    const following = replicate(consumer, options, () => consumer.sequence === 100);
    const [members] = await Promise.all([following, ...[0, 1, 2, 3].map(write)]);
    assert.equal(members, hasEntities ? 111 : 101);
    await consumer.assertEquals(settings.sparql);
  });

  test(`resumes ${form} from saved state`, async (context) => {
    const [url, consumer] = [`${await define(context, settings)}/ldes1`, new Consumer()];
    const options = { url, statePath: await folder(context) };
    await dim([0], 77);
    assert.equal(await replicate(consumer, options), hasEntities ? 12 : 2);
    assert.equal(await replicate(consumer, options), 0);
    await change(url);
    assert.equal(await replicate(consumer, options), hasEntities ? 19 : 12);
    await consumer.assertEquals(settings.sparql);
  });

  test(`follows and resumes ${form} while pages gather into volumes`, async (context) => {
    const url = `${await define(context, { ...settings, pageSize: 1 })}/ldes1`;
    const write = async (from, to) => {
      for (let value = from; value <= to; value++) await dim([value % 11], value);
    };
    const [resumer, follower] = [new Consumer(), new Consumer()];
    const saved = { url, statePath: await folder(context) };
    await write(1, 20);
    await replicate(resumer, saved);
    const polling = { url, polling: true, pollInterval: 10 };
    await Promise.all([
      replicate(follower, polling, () => follower.sequence === 60),
      write(21, 60),
    ]);
    await follower.assertEquals(settings.sparql);
    await write(61, hasEntities ? 270 : 70);
    assert.match(await (await fetch(url)).text(), hasEntities ? /volume\/2\/0/ : /volume\/1\/3/);
    await replicate(resumer, saved);
    await resumer.assertEquals(settings.sparql);

    const newcomer = new Consumer();
    const slow = async (target, init) => {
      if (/volume\/1\/0$/.test(target)) await setTimeout(300);
      return fetch(target, init);
    };
    await replicate(newcomer, { url, fetch: slow });
    await newcomer.assertEquals(settings.sparql);
  });

  test(`resumes ${form} after all that it knew, and more, was trimmed`, async (context) => {
    const url = `${await define(context, { ...settings, retention: "PT1S" })}/ldes1`;
    const [consumer, options] = [new Consumer(), { url, statePath: await folder(context) }];
    await dim([0], 1);
    await replicate(consumer, options);
    await dim([1, 2], 2);
    await remove(4);
    await trimmedUpTo(url, 3);
    assert.equal(await replicate(consumer, options), hasEntities ? 3 : 1);
    await consumer.assertEquals(settings.sparql);

    await dim([5], 3);
    for (const [one, from] of [
      [consumer, options],
      [new Consumer(), { url }],
    ]) {
      await replicate(one, from);
      await one.assertEquals(settings.sparql);
    }
  });
}
