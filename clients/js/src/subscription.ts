// One subscription, over as many sockets as it takes.

import { Refused, type TriplewireError } from "./errors.js";
import type { FeedOptions } from "./options.js";
import type { Retry } from "./retry.js";
import type { JsonNotification } from "./rows.js";
import type { Channel, SharedSocket, Socket } from "./socket.js";
import { onAbort, sleep } from "./wait.js";

/** A query's first notification on each socket is marked as a reset. A feed goes on after its last one. */
export async function* notificationsOf(
  request: object,
  shared: SharedSocket,
  retry: Retry,
  { minInterval, onStatus }: FeedOptions,
  signal: AbortSignal,
): AsyncGenerator<JsonNotification, void> {
  let body = { ...request, ...(minInterval && { minInterval: `PT${(minInterval / 1000).toFixed(6)}S` }) };
  let isCurrent = false;
  const report = (trouble: TriplewireError | null): void => {
    const isNews = trouble || !isCurrent;
    isCurrent = !trouble;
    if (isNews) onStatus?.(trouble);
  };
  for (;;) {
    try {
      const [socket, channel] = await shared.subscribe(body, signal);
      retry.isSent = true;
      for await (const { notification, paused } of messagesOf(socket, channel, signal)) {
        retry.succeeded();
        report(paused ? new Refused(paused) : null);
        if (!notification) continue;
        const { epoch, sequence } = notification;
        if (epoch) body = { ...body, ...{ epoch, after: sequence } };
        yield epoch ? notification : { ...notification, reset: sequence === 0 };
      }
    } catch (error) {
      signal.throwIfAborted();
      const pause = retry.pauseAfter(error);
      report(error as TriplewireError);
      await sleep(pause, signal);
    }
  }
}

/** Ends without an error if the reader has fallen too far behind. */
async function* messagesOf(socket: Socket, channel: Channel, signal: AbortSignal) {
  const stopListening = onAbort(signal, () => socket.leave(channel));
  try {
    for (;;) {
      signal.throwIfAborted();
      const message = channel.queue.shift();
      if (message) yield message;
      else if (channel.end === "left") return;
      else if (channel.end) throw channel.end;
      else await new Promise<void>((wake) => Object.assign(channel, { wake }));
    }
  } finally {
    stopListening();
    socket.leave(channel);
  }
}
