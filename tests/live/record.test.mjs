// The audit, the usage and the export of a real OpenCode's journal, on a hub and on the machine that
// has joined it. The collector decodes with OpenTelemetry's own classes.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { certify } from "./devices-support.mjs";
import { World, jsonLines, until, write } from "./support.mjs";

const PYTHON = { command: join(process.env.TAPLINE_TOOLS, "otlp/bin/python") };
const COLLECTOR = fileURLToPath(new URL("record-collector.py", import.meta.url));
const GUARD = `[[hook]]
event = "pre_tool_use"
run = "if grep -q forbidden; then echo Not here. >&2; exit 2; fi"
`;

const columns = (rows, names) => rows.map((row) => names.split(" ").map((name) => row[name] ?? "-").join("|"));

/** What a real agent does not send: a trace, every type of value, and nesting past Protobuf's limit. */
function unusualEvent() {
  const deep = Array.from({ length: 60 }).reduce((inner) => ({ inner }), 1);
  const data = { values: [0, -1, 2.5, "", false, null, {}, []], deep };
  const names = { source: "aep://lab/agent/acme", agent: "acme", session: "s", seq: 0, severity: "critical" };
  const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  return JSON.stringify({ aep: "0.1", id: "1", type: "x.acme.unwanted.thing", time: "2026-01-01T00:00:00.000000001Z", ...names, traceparent, data });
}

describe("the record of OpenCode 1.19.5", () => {
  let world, hub, up, collector, onHub, onPhone;
  const ask = (args, options) => world.objects([...args, "--format", "json"], options);

  before(async () => {
    world = await World.create("OpenCode 1.19.5", { plugin: true, env: { AEP_TOKEN: undefined, AEP_RELAY: undefined } });
    const { root, home, project } = world.sandbox;
    write(join(project, "tapline.toml"), GUARD);
    await world.succeed(["install", "opencode"]);
    onHub = { env: { AEP_HOME: join(root, "hub") } };
    hub = world.start(["relay"], onHub);
    await until("the hub", () => hub.output.includes("#signin="));
    world.token = readFileSync(join(root, "hub/token"), "utf8").trim();
    await world.follow();
    const [{ link }] = await world.objects(["pair", "devbox", "--json"], onHub);
    await world.succeed(["join", link]);
    const [{ token }] = await world.objects(["devices", "add", "phone", "--role", "operator", "--json"], onHub);
    onPhone = { env: { AEP_HOME: join(root, "phone"), AEP_RELAY: world.relay, AEP_TOKEN: token } };

    const [authority, server, client] = [certify(root, "ca"), certify(root, "server", "localhost"), certify(root, "client", "devbox")];
    collector = world.start([COLLECTOR, "serve", authority.cert, server.cert, server.key], PYTHON);
    const port = await until("the collector", () => /^port (\d+)$/m.exec(collector.output)?.[1]);
    const settings = { endpoint: `https://localhost:${port}`, compression: "gzip", certificate: authority.cert, client_certificate: client.cert };
    const configure = (more) => {
      const lines = Object.entries({ ...settings, ...more }).map(([key, value]) => `${key} = "${value}"\n`);
      write(join(home, ".aep/config.toml"), `[export.otlp]\n${lines.join("")}`);
    };
    configure({ client_key: server.key });
    assert.match((await world.run(["up"])).output, /server\.key does not go with \S+\.crt/);
    configure({ client_key: client.key });

    write(join(home, ".aep/logs/acme/s.jsonl"), `${unusualEvent()}\n`);
    up = world.start(["up", "--accept-prompts"], { env: { OTEL_EXPORTER_OTLP_HEADERS: "x-key=open%20sesame" } });
    await world.healthy((health) => health.relay, "AEP_ADAPTER_PORT");
    await world.serve();
  });
  after(() => world.close());

  it("has the same audit on the hub as on the machine", async () => {
    const finished = ({ session }) => world.event("run.finished", { session });
    const rejected = await world.askToTouch("rejected");
    await world.succeed(["respond", rejected.id, "--option", "reject", "--text", "Not now", "--by", "ada"], onHub);
    await finished(rejected);

    const local = await world.askToTouch("local");
    await world.allowInAgent(local, world.sandbox.project);
    await finished(local);

    const cancelled = await world.askToTouch("cancelled");
    await world.succeed(["cancel", cancelled.session], onPhone);

    await finished({ session: await world.prompt("do:bash touch forbidden") });

    const granted = await world.askToTouch("granted");
    await world.succeed(["respond", granted.id, "--option", "always", "--by", "grace"], onPhone);
    await finished(granted);

    const names = "host project kind what decision answer by verified claimed_by route outcome";
    const expected = [
      "devbox|proj|permission|touch rejected|deny|Not now|ada|false|-|command|not run",
      "devbox|proj|permission|touch local|allow|-|-|false|-|terminal|completed",
      "devbox|proj|permission|touch cancelled|dismissed|-|-|false|-|-|failed",
      "devbox|proj|cancel|-|-|-|phone|true|-|command|done",
      "devbox|proj|guard|touch forbidden|deny|Not here.|tapline.toml:1|true|-|guard|not run",
      "devbox|proj|permission|touch granted|always|-|phone|true|grace|command|completed",
    ];
    await until("the hub's copy", async () => (await ask(["usage", "--by", "host"], onHub))[0].runs === 5);
    for (const place of [{}, onHub]) {
      const rows = await ask(["audit"], place);
      assert.deepEqual(columns(rows, names).map((row) => row.replace(/\|failed.*/, "|failed")), expected);
      assert.match(rows.at(-1).granted, /matches `touch \*`/);
      assert.equal(rows[0].shown, rejected.data.prompt);
      assert.equal(rows[0].waited_ms, world.find("attention.resolved", { subject: rejected.id })[0].data.latency_ms);
    }
  });

  it("sums the tokens and the waits that the events gave", async () => {
    const sum = (types, member) => types.flatMap((type) => world.find(type)).reduce((total, { data }) => total + (data[member] ?? 0), 0);
    const tokens = sum(["run.finished", "run.cancelled"], "gen_ai.usage.input_tokens");
    assert.ok(tokens > 0);
    const expected = `proj|5|${tokens}|4|${sum(["attention.resolved"], "latency_ms")}`;
    for (const place of [{}, onHub])
      assert.deepEqual(columns(await ask(["usage"], place), "project runs input_tokens requests waited_ms"), [expected]);
  });

  it("sends a collector what a file of OTLP holds, each record once and without text", async () => {
    const idOf = (record) => record.attributes.find(({ key }) => key === "aep.event_id").value.stringValue;
    const byId = (records) => new Map(records.map((record) => [idOf(record), record]));
    await world.succeed(["export", "--format", "otlp", "--output", "../otlp.jsonl"]);
    const inFile = byId(await world.objects([COLLECTOR, "read", "../otlp.jsonl"], PYTHON));
    assert.ok(world.find("attention.requested").every(({ id }) => inFile.has(id)));

    await until("every record", () => {
      const sent = byId(jsonLines(collector.output));
      return [...inFile.keys()].every((id) => sent.has(id));
    }).catch((error) => assert.fail(`${error.message}\n${up.output}\n${collector.output.slice(-2000)}`));
    const sent = jsonLines(collector.output);
    assert.equal(byId(sent).size, sent.length);
    assert.deepEqual(byId(sent.filter((record) => inFile.has(idOf(record)))), inFile);
    const { traceId, flags, timeUnixNano, severityNumber } = inFile.get("1");
    assert.deepEqual(
      [Buffer.from(traceId, "base64").toString("hex"), flags, timeUnixNano, severityNumber],
      ["0af7651916cd43dd8448eb211c80319c", 1, "1767225600000000001", "SEVERITY_NUMBER_FATAL"],
    );
    assert.doesNotMatch(collector.output, /touch |Not now/);
    assert.match(await world.succeed(["audit"]), /refused 1 events.*one was unwanted/);
    assert.doesNotMatch(up.output, /sesame/);
  });
});
