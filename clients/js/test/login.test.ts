// TLS, and tokens from the broker and from an outside issuer.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Broker, COUNT, connect, INSERT, next, site, until } from "./rig.js";

test("tokens are renewed over TLS through a kill, and the process ends with its loop", async (t) => {
  const broker = await Broker.serve(t, "--secure", "--token-lifetime", "2s");
  const settings = await broker.addClient();
  const untrusting = connect(t, broker.url, { token: "none", retryFor: Infinity });
  await assert.rejects(untrusting.update(INSERT), { name: "Disconnected", message: /certificate/ });
  await assert.rejects(next(untrusting.live(COUNT)), /certificate/);

  // Node reads the certificates that it trusts as it starts.
  const script = `import { Client } from "triplewire";
    const client = new Client("${broker.url}", ${JSON.stringify(settings)});
    process.stdin.on("end", () => client.update("${INSERT}")).resume();
    for await (const [{ n }] of client.live("${COUNT}")) { console.log("count " + n); if (n) break; }`;
  const env = { NODE_EXTRA_CA_CERTS: `${broker.folder}/tls/cert.pem` };
  const child = spawn(process.execPath, ["--input-type=module", "--eval", script], {
    env,
    cwd: "out",
    stdio: ["pipe", "pipe", "inherit"],
  });
  t.after(() => child.kill());
  const [lines, exited] = [createInterface(child.stdout)[Symbol.asyncIterator](), once(child, "exit")];
  assert.equal(await next(lines), "count 0");
  await sleep(2100);
  await broker.restart();
  child.stdin.end();
  assert.equal(await next(lines), "count 1");
  assert.deepEqual(await exited, [0, null]);
});

test("a refused token is replaced", async (t) => {
  const broker = await Broker.serve(t, "--auth");
  const settings = await broker.addClient();
  const [writer, live] = [connect(t, broker.url, settings), connect(t, broker.url, settings).live(COUNT)];
  await Promise.all([next(live), writer.ask("ASK {}")]);
  for (const n of [1, 2]) {
    await broker.kill();
    rmSync(`${broker.folder}/auth/signing-key.pem`);
    await broker.start();
    await writer.update(INSERT);
    assert.deepEqual(await next(live), [{ n }]);
  }
});

test("a replaced secret ends all subscriptions without a lockout", async (t) => {
  const broker = await Broker.serve(t, "--auth");
  const settings = await broker.addClient();
  const client = connect(t, broker.url, settings);
  const lives = Array.from({ length: 30 }, () => client.live(COUNT));
  await Promise.all(lives.map(next));
  const clientSecret = JSON.parse(broker.command("set", settings.clientId, "--new-secret")).client_secret;
  await Promise.all(lives.map((live) => assert.rejects(next(live), { code: "invalid_client" })));
  assert(await connect(t, broker.url, { ...settings, clientSecret, retryFor: 0 }).ask("ASK {}"));
});

test("tokens that the caller gives", async (t) => {
  const broker = await Broker.serve(t, "--auth");
  const token = broker.command("token", (await broker.addClient()).clientId);
  const forged = `${token.slice(0, -20)}${"A".repeat(19)}`;
  const tokens = [token, forged];
  assert(await connect(t, broker.url, { token }).ask("ASK {}"));
  assert(await connect(t, broker.url, { token: async () => tokens.pop() }).ask("ASK {}"));
  for (const bad of [forged, () => forged, undefined]) {
    await assert.rejects(connect(t, broker.url, { token: bad }).update(INSERT), { status: 401 });
    await assert.rejects(next(connect(t, broker.url, { token: bad }).live(COUNT)), { status: 401 });
  }
});

test("a subscription goes on with the graphs that are left", async (t) => {
  const broker = await Broker.serve(t, "--auth");
  const { clientId } = await broker.addClient();
  const client = connect(t, broker.url, { token: broker.command("token", clientId) });
  await client.update(INSERT);
  const live = client.live(COUNT);
  assert.deepEqual(await next(live), [{ n: 1 }]);
  broker.command("set", clientId, "--read-graph", "urn:other", "--write-graph", "*");
  assert.deepEqual(await next(live), [{ n: 0 }]);
});

test("a subscription outlives outside tokens", async (t) => {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const encode = (part: object) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const forms: string[] = [];
  const issuer: string = await site(t, (path, body) => {
    const keys = [{ ...publicKey.export({ format: "jwk" }), kid: "k" }];
    if (path !== "/token") return [200, {}, { issuer, jwks_uri: `${issuer}/keys`, keys }];
    forms.push(body);
    const claims = { iss: issuer, aud: "broker", sub: "ada", exp: Math.floor(Date.now() / 1000) + 4 };
    const signed = `${encode({ alg: "EdDSA", kid: "k" })}.${encode(claims)}`;
    const signature = sign(null, Buffer.from(signed), privateKey).toString("base64url");
    return [200, {}, { access_token: `${signed}.${signature}`, expires_in: 2 }];
  });
  const broker = await Broker.serve(t, "--oidc-issuer", issuer, "--oidc-audience", "broker");
  broker.command("map", "ada", "--claim", "sub=ada", "--scope", "read,write");
  await broker.restart();
  const settings = { clientId: "ada", clientSecret: "s", tokenUrl: `${issuer}/token`, audience: "broker" };
  // The first checks its socket often enough to renew in time. The other has to subscribe again.
  const [renewing, lapsing] = [1500, 70_000].map((timeout) => {
    const statuses: unknown[] = [];
    const onStatus = (status: object | null) => statuses.push(status && "code" in status ? status.code : status);
    return { statuses, live: connect(t, broker.url, { ...settings, timeout }).live(COUNT, {}, { onStatus }) };
  });
  assert(renewing && lapsing);
  await next(renewing.live);
  await next(lapsing.live);
  const later = Promise.all([next(renewing.live), next(lapsing.live)]);
  await until(() => lapsing.statuses.length >= 3);
  await connect(t, broker.url, settings).update(INSERT);
  assert.deepEqual(await later, [[{ n: 1 }], [{ n: 1 }]]);
  assert.deepEqual([renewing.statuses, lapsing.statuses.slice(0, 3)], [[null], [null, "invalid_grant", null]]);
  assert.equal(forms[0], "grant_type=client_credentials&audience=broker");
});
