// The inbox page in Chromium, against a real relay and a scripted emitter.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, afterEach, before, beforeEach, describe, it } from "node:test";
import { Emitter, PHONE, card, hasTitle, launchBrowser, openPage, press, shows } from "./inbox-support.mjs";
import { World, until } from "./support.mjs";

// The rig listens for signals once for each sandbox.
process.setMaxListeners(50);

describe("the inbox page", () => {
  let browser, world, relay, emitter, page, link;
  before(async () => (browser = await launchBrowser()));
  after(() => browser.close());
  beforeEach(async () => {
    world = await World.create();
    relay = await world.startRelay();
    emitter = await new Emitter().connect(world);
    link = `${world.relay}/#token=${world.token}`;
    page = await openPage(browser, link);
    await shows(page, "No agent has spoken yet");
  });
  afterEach(async () => {
    await emitter.close();
    await world.close();
    await page.finish();
  });

  const distinctCommands = () => new Set(emitter.commands.map((command) => command.id)).size;

  it("takes the token out of the address, and resumes after a reload", async () => {
    assert.equal(page.url(), `${world.relay}/`);
    emitter.emit("parent", "session.started", { label: "Fix the build" });
    emitter.emit("child", "session.started", { parent: { session: "parent" } });
    const request = emitter.ask("child", 'Permission requested: bash — make clean\n"Always allow" grants: make *');
    await hasTitle(page, "(1) tapline");
    await page.reload();
    await shows(card(page, "make clean"), "subagent of Fix the build");
    assert.deepEqual(await page.locator(".request :is(.quote, .grants code)").allTextContents(), ["make clean", "make *"]);
    await press(card(page, "make clean"), "Always allow");
    const command = await emitter.command();
    assert.deepEqual([command.subject, command.data], [request.id, { answer: { option: "always" } }]);
    emitter.accept(command);
    await hasTitle(page, "tapline");
    await page.locator("#sessions a", { hasText: "child" }).click();
    await shows(page.locator("#detail"), "“Always allow” by tapline-inbox");
  });

  it("asks for the token when it has none, and says when one is wrong", async () => {
    await press(page, "Sign out");
    await shows(page, "This relay needs its token");
    await page.getByLabel("Link or token").fill("wrong (token)");
    await press(page, "Connect");
    await shows(page, "The relay refused that token");
    await page.getByLabel("Link or token").fill(link);
    await press(page, "Connect");
    await shows(page, "No agent has spoken yet");
  });

  it("resumes after the relay restarts, and shows only what is sent again", async () => {
    const kept = emitter.ask("s", "Your name?", { kind: "input", options: [] });
    emitter.ask("s", "answered while the relay was away");
    await card(page, "Your name?").getByLabel("Your answer").fill("half typed");
    await hasTitle(page, "(2) tapline");
    await relay.stop("SIGKILL");
    await shows(page, "The relay cannot be reached");
    await press(card(page, "while the relay was away"), "Reject");
    await shows(card(page, "while the relay was away"), "Not sent");

    await world.startRelay();
    await hasTitle(page, "tapline");
    (await emitter.connect(world)).send(kept);
    await hasTitle(page, "(1) tapline");
    await press(card(page, "Your name?"), "Send answer");
    assert.deepEqual((await emitter.command()).data, { answer: { text: "half typed" } });
  });

  it("does not reopen a request that arrives again, or after its end", async () => {
    const late = emitter.draft("s", "attention.requested", { kind: "permission", prompt: "late" });
    emitter.emit("s", "attention.resolved", { resolution: "dismissed" }, { subject: late.id });
    const finished = emitter.draft("s", "run.finished", { "gen_ai.usage.input_tokens": 5 }, { run: "r" });
    for (const event of [late, finished, late, finished]) emitter.send(event);
    emitter.ask("other", "open");
    await card(page, "open").waitFor();
    assert.equal(await page.locator(".request").count(), 1);
    await shows(page.locator("#sessions"), "scripted · 5 tokens");
  });

  it("shows a refusal on the card that was pressed, from the agent or from the relay", async () => {
    const first = emitter.ask("s", "first");
    emitter.ask("s", "second");
    emitter.emit("running", "run.started", {}, { run: "r" });
    await press(card(page, "first"), "Allow once");
    emitter.emit("s", "attention.resolved", { resolution: "answered" }, { subject: first.id });
    emitter.refuse(await emitter.command(), "stale-request");
    await shows(card(page, "first"), "This request is no longer open");
    await press(card(page, "first"), "Dismiss");
    await card(page, "first").waitFor({ state: "detached" });

    await emitter.close();
    await press(card(page, "second"), "Allow once");
    await shows(card(page, "second"), "The agent is not connected to the relay");
    await shows(page.locator("#sessions li", { hasText: "running" }), "unknown");
  });

  it("repeats an unanswered command under one id, and then says so", async () => {
    emitter.ask("s", "ignored");
    await press(page, "Allow once");
    await shows(card(page, "ignored"), "No answer from the agent");
    const repeats = emitter.commands.length;
    await press(page, "Allow once");
    emitter.accept(await emitter.command(repeats));
    await hasTitle(page, "tapline");
    assert.ok(repeats > 1);
    assert.equal(distinctCommands(), 1);
  });

  it("asks before it cancels, and names the run that was shown", async () => {
    emitter.emit("s", "run.started", {}, { run: "r1" });
    await press(page, "Cancel run");
    await press(page, "Go back");
    await press(page, "Cancel run");
    emitter.emit("s", "run.finished", {}, { run: "r1" });
    emitter.emit("s", "run.started", {}, { run: "r2" });
    await page.locator(".run").nth(1).waitFor();
    await press(page, "Cancel the run");
    const command = await emitter.command();
    emitter.refuse(command, "other-run");
    await shows(page.locator("#detail"), "Not cancelled. That run has ended");
    assert.deepEqual([command.run, distinctCommands()], ["r1", 1]);
  });

  it("offers nothing that the emitter did not", async () => {
    await emitter.close();
    await emitter.connect(world, []);
    emitter.ask("s", "undeclared", { respond_via: undefined }, { run: "r" });
    emitter.ask("s", "elsewhere", { respond_via: ["oob"] }, { run: "r" });
    await shows(card(page, "elsewhere"), "only in the agent itself");
    assert.equal(await page.locator("main").getByRole("button").count(), 0);
  });

  it("warns before an incomplete request is allowed, but not before it is rejected", async () => {
    emitter.ask("s", "curl -H [REDACTED:secret]");
    emitter.ask("s", "echo long [CUT: 900 more bytes]");
    emitter.ask("s", "scripted requests permission: bash", {}, { capture: "metadata" });
    for (const prompt of ["curl", "echo long", "requests permission"]) {
      await shows(card(page, prompt), "You are not seeing all of it");
      await press(card(page, prompt), "Allow once");
      await press(page, "Go back");
    }
    await press(card(page, "curl"), "Reject");
    assert.equal((await emitter.command()).data.answer.option, "reject");
    await press(card(page, "echo long"), "Allow once");
    await press(page, "Allow anyway");
    await until("the allowing", () => emitter.commands.some(({ data }) => data.answer.option === "once"));
  });

  it("shows markup and invisible characters as text, and survives misshapen payloads", async () => {
    const markup = '<img src=x onerror="alert(1)">';
    for (const data of [undefined, { kind: 1, prompt: {}, options: [null, 1], fields: "x", respond_via: "control" }]) {
      for (const type of ["session.started", "attention.requested", "tool.failed", "run.finished"]) {
        emitter.emit("odd", type, data, { run: "r" });
      }
    }
    emitter.emit(markup, "session.started", { label: markup, cwd: markup });
    const options = [{ id: "x", label: markup }];
    emitter.ask(markup, `${markup}\nrm \u202etxt\u200b\x1b[2K`, { options }, { subject: markup });
    assert.equal(await card(page, "onerror").locator(".quote").textContent(), `${markup}\nrm U+202EtxtU+200BU+001B[2K`);
    for (const name of ["odd", "onerror"]) {
      await page.locator("#sessions a", { hasText: name }).click();
      await shows(page.locator("#detail h2"), name);
    }
    assert.equal(await page.locator("main img").count(), 0);
  });

  it("sends a form's values with their types, once the required ones are given", async () => {
    const choices = [{ id: "1", label: "North" }, { id: "2", label: "South" }];
    const fields = [
      { id: "name", type: "string", label: "Name", required: true },
      { id: "copies", type: "number", label: "Copies", min: 0, max: 9 },
      { id: "staged", type: "boolean", label: "Staged", required: true },
      { id: "regions", type: "select", label: "Regions", multi: true, other: true, choices },
      { id: "note", type: "string", label: "Note" },
    ];
    emitter.ask("s", "Deploy", { kind: "form", options: undefined, fields });
    await press(page, "Send answer");
    await shows(page, "This needs an answer");
    await page.getByLabel("Name").fill("billing");
    await page.getByLabel("Copies").fill("0");
    await page.getByLabel("No", { exact: true }).check();
    await page.getByLabel("South").check();
    await page.getByLabel("Something else").fill("Moon");
    await press(page, "Send answer");
    const values = { name: "billing", copies: 0, staged: false, regions: ["2", "Moon"] };
    assert.deepEqual((await emitter.command()).data.answer.values, values);
  });

  it("with 200 sessions, redraws only what changed and keeps the keyboard's place", async () => {
    // Long ago, so that no row's age changes during the test.
    const old = { run: "r", time: "2020-01-01T00:00:00Z" };
    for (let index = 0; index < 200; index++) {
      for (let call = 0; call < 10; call++) {
        emitter.emit(`session-${index}`, "tool.completed", { tool: { name: "read", call_id: `${call}` } }, old);
      }
    }
    emitter.ask("session-7", "by keyboard");
    await card(page, "by keyboard").locator('[aria-disabled="false"]').first().focus();
    assert.equal(await page.locator("#sessions li").count(), 200);
    assert.match(await page.locator("#sessions li").first().textContent(), /^session-7waiting/);

    const untouched = await page.locator("#sessions .name", { hasText: "session-99" }).elementHandle();
    emitter.emit("session-150", "run.failed", { reason: "error" }, { run: "r" });
    await shows(page.locator("#sessions"), "failed");
    assert.ok(await untouched.isVisible());
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    assert.equal((await emitter.command()).data.answer.option, "always");

    await page.getByLabel("Filter sessions").fill("FAILED");
    await until("one row", async () => (await page.locator("#sessions li").count()) === 1);
  });

  it("fits a phone, where a session opens in place of the inbox", async () => {
    emitter.ask("s".repeat(200), "x".repeat(500), {}, { run: "r" });
    const phone = await openPage(browser, link, PHONE);
    const width = () => phone.evaluate("document.documentElement.scrollWidth");
    await card(phone, "xxx").waitFor();
    assert.equal(await width(), PHONE.viewport.width);
    await phone.locator("#sessions a").tap();
    await card(phone, "xxx").waitFor({ state: "hidden" });
    assert.equal(await width(), PHONE.viewport.width);
    const cancel = await phone.getByRole("button", { name: "Cancel run" }).boundingBox();
    assert.ok(cancel.width > cancel.height);
    await phone.getByRole("link", { name: "1 waiting" }).tap();
    await card(phone, "xxx").waitFor();
    await phone.finish();
  });

  it("is closed to a page of another origin, even one that has the token", async (context) => {
    const site = createServer((_, response) => response.end("another site")).listen(0, "127.0.0.1");
    context.after(() => site.close().closeAllConnections());
    await once(site, "listening");
    const other = await openPage(browser, `http://127.0.0.1:${site.address().port}/`);
    const attempt = async ({ relay, token }) => {
      const stream = fetch(`${relay}/stream?from=all&live=0&access_token=${token}`);
      const socket = new globalThis.WebSocket(`${relay.replace("http", "ws")}/socket?access_token=${token}`);
      const opening = new Promise((onopen, onerror) => Object.assign(socket, { onopen, onerror }));
      return (await Promise.allSettled([stream, opening])).map(({ status }) => status);
    };
    const target = { relay: world.relay, token: world.token };
    assert.deepEqual(await page.evaluate(attempt, target), ["fulfilled", "fulfilled"]);
    assert.deepEqual(await other.evaluate(attempt, target), ["rejected", "rejected"]);
    await other.finish();
  });
});
