// A network between the browser and the broker, on loopback, that fails when it is told to.

import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { Broker, Scope } from "./harness";

export class Relay {
  url = "";
  /** For so many updates, it hangs up in place of the reply. */
  repliesToLose = 0;
  readonly #webSockets = new Set<Socket>();
  readonly #dead = new Set<Socket>();

  static async before(scope: Scope, broker: Broker): Promise<Relay> {
    const relay = new Relay();
    const server = createServer((near) => relay.#join(near, connect(Number(new URL(broker.url).port), "127.0.0.1")));
    await once(server.listen(0, "127.0.0.1"), "listening");
    scope.after(() => server.close());
    relay.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return relay;
  }

  /** The WebSockets that are open carry nothing from now on, and neither end is told. */
  silenceWebSockets(): void {
    for (const near of this.#webSockets) this.#dead.add(near);
  }

  #join(near: Socket, far: Socket): void {
    let isUpdate = false;
    near.on("data", (bytes) => {
      isUpdate ||= bytes.includes("POST /update");
      if (bytes.includes("GET /subscribe ")) this.#webSockets.add(near);
      if (!this.#dead.has(near)) far.write(bytes);
    });
    far.on("data", (bytes) => {
      if (isUpdate && this.repliesToLose > 0) {
        this.repliesToLose--;
        near.destroy();
      } else if (!this.#dead.has(near)) {
        near.write(bytes);
      }
      isUpdate = false;
    });
    near.on("error", () => {}).on("close", () => far.destroy());
    far.on("error", () => {}).on("close", () => near.destroy());
  }
}
