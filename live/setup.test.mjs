// From `tapline setup` to an answered request of a real agent, and back. The service manager is a
// stand-in, which starts what the unit says with none of this shell's variables.
import assert from "node:assert/strict";
import { copyFileSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { fileURLToPath } from "node:url";
import { World } from "./support.mjs";

const fixture = (path) => fileURLToPath(new URL(`../fixtures/${path}`, import.meta.url));

async function answersARequest(world, file) {
  const request = await world.askToTouch(file);
  const { code, output } = await world.respond(request, "--option", "once");
  assert.equal(code, 0, output);
  await world.event("run.finished", { session: request.session });
  assert.ok(world.exists(file));
  return request;
}

for (const name of ["OpenCode 1.19.5", "OpenCode 2.2.5", "Kilo 7.7.9"]) {
  it(`${name} is answered after setup, and left alone after its undo`, async (test) => {
    const env = { AEP_TOKEN: undefined, AEP_RELAY: undefined };
    const world = await World.create(name, { env });
    const { root, home, configDir } = world.sandbox;
    const [programs, systemctl] = [join(root, "bin"), join(root, "bin/systemctl")];
    mkdirSync(programs);
    for (const program of ["systemctl", "loginctl"]) symlinkSync(fixture("stand-ins/manager"), join(programs, program));
    world.env.PATH = `${programs}:${world.env.PATH}`;
    // With the usual port, `up` has a daemon's port for Kilo too.
    world.env.AEP_ADAPTER_PORT = undefined;
    test.after(async () => {
      await world.run(["disable", "--now"], { command: systemctl });
      await world.close();
    });

    const said = await world.succeed(["setup", "--yes", "--capture", "redacted", "--accept-prompts", "--service"]);
    assert.match(said, new RegExp(`ok +${world.agent.profile} daemon`));
    const [link, token] = /^http\S+#token=(\S+)$/m.exec(said);
    assert.ok((await world.succeed(["open"])).includes(link));
    world.token = token;
    await world.follow();
    await world.serve();

    const { session } = await answersARequest(world, "made");
    const [call] = world.find("tool.requested", { session });
    assert.match(JSON.stringify(call.data), /touch made/);
    await world.server.stop();

    await world.succeed(["setup", "--undo"]);
    const written = [join(configDir, "plugin"), join(home, ".config/systemd"), join(home, ".aep/config.toml")];
    assert.deepEqual(written.filter(existsSync), []);
    await assert.rejects(fetch(world.relay));
    await world.serve();
    await world.askUnseen("unseen");
    assert.ok(world.checkedJournal().every((event) => !JSON.stringify(event).includes("touch unseen")));
  });
}

it("the plugin that the first release installed is still answered", async (test) => {
  const world = await World.create();
  test.after(() => world.close());
  const folder = join(world.sandbox.configDir, "plugin");
  mkdirSync(folder);
  copyFileSync(fixture("released/home/.config/opencode/plugin/tapline.js"), join(folder, "tapline.js"));
  await world.up();
  await world.serve();
  await answersARequest(world, "made");
});
