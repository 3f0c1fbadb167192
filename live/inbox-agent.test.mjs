// The inbox page in Chromium, at a phone's size, against a real OpenCode under `tapline up`.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { PHONE, card, hasTitle, launchBrowser, openPage, press, shows } from "./inbox-support.mjs";
import { World, until } from "./support.mjs";

describe("the inbox page with OpenCode 1.19.5", () => {
  let browser, world, page;
  before(async () => {
    world = await World.create();
    const up = await world.up(["--attach", await world.serve(), "--control", "--answer-questions"]);
    browser = await launchBrowser();
    page = await openPage(browser, up.link, PHONE);
  });
  after(async () => {
    await world.close();
    await page?.finish().finally(() => browser.close());
  });

  /** Opens a session's timeline, and goes back after `visit`. */
  async function inSession(session, visit) {
    await page.locator("#sessions a", { hasText: session }).click();
    await visit(page.locator("#detail"));
    await page.getByRole("link", { name: "← Inbox" }).click();
  }

  it("runs the tool when Allow is pressed, and says who allowed it", async () => {
    const { session } = await world.askToTouch("allowed.txt");
    await hasTitle(page, "(1) tapline");
    assert.ok(!world.exists("allowed.txt"));
    await press(card(page, "touch allowed.txt"), "Allow once");
    await world.event("run.finished", { session });
    assert.ok(world.exists("allowed.txt"));
    await inSession(session, async (detail) => {
      await shows(detail, "“Allow once” by tapline-inbox");
      await shows(detail, "220 tokens");
    });
  });

  it("shows a command with a script tag as text, and rejects it", async () => {
    const script = "<script>document.title='ran'</script>";
    const { session } = await world.askToTouch(`rejected.txt "${script}"`);
    await shows(card(page, "rejected.txt"), script);
    assert.equal(await page.locator("main script").count(), 0);
    await hasTitle(page, "(1) tapline");
    await press(card(page, "rejected.txt"), "Reject");
    await world.event("tool.failed", { session });
    assert.ok(!world.exists("rejected.txt"));
  });

  it("answers a question, and the model hears the answer", async () => {
    const session = await world.prompt("do:question");
    await card(page, "Which colour?").getByLabel("Blue").check();
    await press(card(page, "Which colour?"), "Send answer");
    await world.event("run.finished", { session });
    assert.ok(world.modelRequests().includes(String.raw`\"Which colour?\"=\"Blue\"`));
  });

  it("cancels a run after a confirmation", async () => {
    const session = await world.prompt("do:bash sleep 600");
    await world.event("tool.requested", { session });
    await inSession(session, async (detail) => {
      await press(detail, "Cancel run");
      await press(page, "Cancel the run");
      await shows(detail, "by tapline-inbox");
    });
    const cancelled = await world.event("run.cancelled", { session });
    assert.equal(cancelled.cause, world.find("control.cancel", { session })[0].id);
  });

  it("leaves a valid journal of those four commands", async () => {
    const commands = () => world.checkedJournal().filter((line) => line.agent === "tapline-inbox");
    await until("four commands", () => new Set(commands().map((command) => command.id)).size === 4);
  });
});
