// What the alerts' tests share: a state folder with settings, and a service that notes what it is sent.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { World, write } from "./support.mjs";

export async function createWorld(test) {
  const world = await World.create();
  test.after(() => world.close());
  world.state = join(world.sandbox.home, ".aep");
  world.configure = (toml) => write(join(world.state, "config.toml"), toml);
  world.addDevice = async (name, role) => JSON.parse(/\{.*\}/s.exec(await world.succeed(["devices", "add", name, "--role", role, "--json"]))[0]);
  return world;
}

/** Has `server` note each request in `received`, and answer with `respond`'s status and headers. */
export async function listen(test, server, respond = () => [200]) {
  const received = [];
  server.on("request", async (request, response) => {
    const { url, headers } = request;
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    const [status, answer] = respond(url);
    received.push({ url, headers, body, status, at: performance.now() });
    response.writeHead(status, answer).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  test.after(() => server.close().closeAllConnections());
  return { received, port: server.address().port };
}

/** Neither in these outputs, nor in any file of the state folder but the settings. */
export function assertKeptSecret(world, secrets, ...outputs) {
  const files = readdirSync(world.state, { recursive: true }).filter((file) => file !== "config.toml");
  const stored = files.map((file) => join(world.state, file)).filter((path) => statSync(path).isFile());
  const texts = [...outputs, ...stored.map((path) => readFileSync(path, "utf8"))];
  for (const secret of secrets) assert.ok(!texts.some((text) => text.includes(secret)), `${secret} was let out`);
}
