// tapline's plugin for OpenCode (1.x and 2) and Kilo. `tapline install` writes this file and
// `tapline uninstall` removes it, so edits do not last. Without tapline on PATH it does nothing.
//
// It has no dependencies and only a default export, since any other export stops it loading.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";

// ---- Settings ----

/**
 * @typedef {object} Settings
 * @property {"opencode" | "kilocode"} profile
 * @property {"project" | "user"} scope A user-wide copy never runs a repository's handlers.
 * @property {"object" | "function"} shape OpenCode 1.0 loads only a function, 2 only an object.
 */

/** @type {Settings} */
const SETTINGS = { profile: "opencode", scope: "project", shape: "object" };

// ---- What the agents hand a plugin: the parts used here ----

/**
 * OpenCode 1.x and Kilo call `server` and take a table of hooks from it.
 * @typedef {{ directory: string }} ServerContext
 * @typedef {Record<string, (input: any, output: any) => Promise<void> | void>} Hooks
 * @typedef {{ id: string, type: string, text?: string, synthetic?: boolean }} Part
 */

/**
 * OpenCode 2 calls `setup`, which registers hooks and returns what undoes its work.
 * @typedef {(name: string, callback: (event: any) => Promise<void> | void) => Promise<unknown>} Register
 * @typedef {{ type: string, data?: any, location?: { directory: string } }} BusEvent
 * @typedef {() => Promise<void> | void} Cleanup
 * @typedef {object} SetupContext
 * @property {{ directory: string }} location
 * @property {{ hook: Register, synthetic: (message: object) => Promise<unknown> }} session
 * @property {{ hook: Register }} tool
 * @property {{ subscribe: (options: { signal: AbortSignal }) => AsyncIterable<BusEvent> }} event
 */

// ---- Injection: running the project's handlers ----

/** A last resort: `tapline hook` keeps its own, shorter, deadline. */
const HOOK_TIMEOUT_MS = 610_000;
/** Past this many sessions the least recently used is forgotten, and starts again if it returns. */
const MAX_SESSIONS = 1000;

/**
 * Runs `tapline hook` in the project that holds this file. Any failure is an empty reply.
 * @param {string} event
 * @param {object} payload
 * @returns {Promise<{ additionalContext?: string, decision?: string, reason?: string }>}
 */
async function callTapline(event, payload) {
  try {
    const input = JSON.stringify(payload);
    const child = spawn("tapline", ["hook", SETTINGS.profile, event], {
      cwd: fileURLToPath(new URL("../..", import.meta.url)),
      stdio: ["pipe", "pipe", "inherit"],
    });
    const timer = setTimeout(() => child.kill(), HOOK_TIMEOUT_MS);
    let reply = "";
    await new Promise((resolve, reject) => {
      child.on("error", reject).on("close", resolve);
      child.stdout.setEncoding("utf8").on("data", (text) => (reply += text));
      child.stdin.on("error", () => {}).end(input);
    }).finally(() => clearTimeout(timer));
    return JSON.parse(reply) ?? {};
  } catch {
    return {};
  }
}

/** The six events for one directory's sessions, whichever generation of the agent reports them. */
class Handlers {
  /** @type {Map<string, { startContext?: Promise<string>, inTurn?: boolean }>} */
  #sessions = new Map();
  /** Handlers that the agent does not wait for. @type {Set<Promise<unknown>>} */
  #unawaited = new Set();
  #directory;

  /** @param {string} directory */
  constructor(directory) {
    this.#directory = directory;
  }

  /** Marks a session as the most recently used, and returns its state. @param {string} id */
  touch(id) {
    const session = this.#sessions.get(id) ?? {};
    this.#sessions.delete(id);
    this.#sessions.set(id, session);
    if (this.#sessions.size > MAX_SESSIONS) {
      const [oldest] = this.#sessions.keys();
      this.#sessions.delete(oldest);
    }
    return session;
  }

  /** @param {string} id */
  knows(id) {
    return this.#sessions.has(id);
  }

  /**
   * The promise is what is kept, because a turn and its title ask at the same time.
   * @param {string | undefined} id
   * @param {object} native
   */
  async start(id, native) {
    // Internal requests have no session id, and Kilo's titles have `title-ses_...`.
    if (!id?.startsWith("ses")) return "";
    return (this.touch(id).startContext ??= this.#run("session_start", id, native));
  }

  /** @param {string} id @param {string} prompt @param {object} native */
  async prompt(id, prompt, native) {
    const context = await this.#run("user_prompt_submit", id, { prompt, ...native });
    this.touch(id).inTurn = true;
    return context;
  }

  /**
   * @param {"pre_tool_use" | "post_tool_use"} event
   * @param {{ sessionID: string, tool: string }} call
   * @param {unknown} args
   * @param {object} native
   */
  tool(event, call, args, native) {
    return this.#run(event, call.sessionID, { tool_name: call.tool, tool_input: args, ...native });
  }

  /** An aborted turn goes idle twice, and stops once. @param {string} id @param {object} event */
  stop(id, event) {
    const session = this.#sessions.get(id);
    if (!session?.inTurn) return;
    session.inTurn = false;
    this.#runUnawaited("stop", id, event);
  }

  /** @param {string} id @param {object} event */
  end(id, event) {
    this.#sessions.delete(id);
    this.#runUnawaited("session_end", id, event);
  }

  /** Lets the last handlers finish before the agent exits. */
  async finish() {
    await Promise.all(this.#unawaited);
  }

  /**
   * Resolves to the context for the model. Throws only to carry a handler's refusal.
   * @param {string} event @param {string} id @param {object} fields
   */
  async #run(event, id, fields) {
    const reply = await callTapline(event, { session_id: id, cwd: this.#directory, ...fields });
    if (reply.decision === "block") throw new Error(reply.reason);
    return reply.additionalContext ?? "";
  }

  /** @param {string} name @param {string} id @param {object} event */
  #runUnawaited(name, id, event) {
    const running = this.#run(name, id, { input: event, output: event })
      .catch(() => {})
      .finally(() => this.#unawaited.delete(running));
    this.#unawaited.add(running);
  }
}

// ---- Injection: OpenCode 1.x and Kilo ----

/** @param {ServerContext} context @returns {Hooks} */
function injectingHooks({ directory }) {
  const handlers = new Handlers(directory);
  return {
    async "experimental.chat.system.transform"(input, output) {
      const text = await handlers.start(input.sessionID, { input, output });
      // Each entry is a message of its own, and some providers refuse a second system message.
      if (text) output.system.push([...output.system.splice(-1), text].join("\n\n"));
    },

    async "chat.message"(input, output) {
      /** @type {Part[]} */
      const parts = output.parts;
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      const text = await handlers.prompt(input.sessionID, prompt, { input, output });
      if (!text) return;
      const owner = { sessionID: input.sessionID, messageID: output.message.id };
      output.parts.push({ id: partIdAfter(parts), ...owner, type: "text", text, synthetic: true });
    },

    async "tool.execute.before"(input, output) {
      await handlers.tool("pre_tool_use", input, output.args, { input, output });
    },

    async "tool.execute.after"(input, output) {
      const text = await handlers.tool("post_tool_use", input, input.args, { input, output });
      if (!text) return;
      // An MCP tool's result is a list of content, where the others have a string.
      if (typeof output?.output === "string") output.output += `\n\n${text}`;
      else if (Array.isArray(output?.content)) output.content.push({ type: "text", text });
    },

    event({ event }) {
      const id = event.properties?.sessionID ?? event.properties?.info?.id;
      if (event.type === "session.idle") handlers.stop(id, event);
      if (event.type === "session.deleted") handlers.end(id, event);
    },

    dispose: () => handlers.finish(),
  };
}

/**
 * Parts reach the model in the order of their ids, an id must start with `prt`, and one that is
 * taken replaces the user's text.
 * @param {Part[]} parts
 */
function partIdAfter(parts) {
  const ids = parts.map((part) => String(part.id)).filter((id) => id.startsWith("prt"));
  return (ids.sort().at(-1) ?? "prt_") + randomUUID().slice(0, 8);
}

// ---- Injection: OpenCode 2 ----

/** @param {SetupContext} context @returns {Promise<Cleanup>} */
async function setUpInjection(context) {
  const { directory } = context.location;
  const handlers = new Handlers(directory);

  await context.session.hook("context", async ({ sessionID, agent, model, system }) => {
    const text = await handlers.start(sessionID, { input: { sessionID, agent, model } });
    if (!text) return;
    const last = system.pop();
    system.push({ ...last, type: "text", text: last ? `${last.text}\n\n${text}` : text });
  });

  await context.session.hook("prompt", async (input) => {
    const { sessionID } = input;
    const text = await handlers.prompt(sessionID, input.prompt.text, { input });
    // A message of its own leaves the user's text as it was typed.
    if (text) await context.session.synthetic({ sessionID, text, resume: false }).catch(() => {});
  });

  await context.tool.hook("execute.before", async (input) => {
    await handlers.tool("pre_tool_use", input, input.input, { input });
  });

  await context.tool.hook("execute.after", async (input) => {
    if (input.status !== "completed") return;
    const text = await handlers.tool("post_tool_use", input, input.input, { input });
    if (text) input.result = { ...input.result, content: withText(input.result, text) };
  });

  const stop = new AbortController();
  const follow = async () => {
    for await (const event of context.event.subscribe({ signal: stop.signal })) {
      const id = event.data?.sessionID;
      // Every directory's events arrive here, and those that end something name no directory.
      const isOurs = event.location?.directory === directory;
      if (event.type === "session.created" && isOurs) handlers.touch(id);
      if (/^session\.execution\.(succeeded|failed|interrupted)$/.test(event.type)) handlers.stop(id, event);
      if (event.type === "session.deleted" && handlers.knows(id)) handlers.end(id, event);
    }
  };
  follow().catch(() => {});

  return () => {
    stop.abort();
    return handlers.finish();
  };
}

/**
 * A tool result's content with `text` after it. Without content the model is shown the output.
 * @param {{ content?: string | object[], output?: unknown }} result
 * @param {string} text
 */
function withText({ content, output }, text) {
  const added = { type: "text", text: `\n\n${text}` };
  if (Array.isArray(content)) return [...content, added];
  const shown = content ?? (typeof output === "string" ? output : JSON.stringify(output));
  return shown ? [{ type: "text", text: shown }, added] : [added];
}

// ---- Entry points ----

/** OpenCode 1.x and Kilo. @param {ServerContext} context @returns {Promise<Hooks>} */
async function server(context) {
  /** @type {Hooks[]} */
  const halves = [];
  if (SETTINGS.scope === "project") halves.push(injectingHooks(context));

  /** @type {Hooks} */
  const hooks = {};
  for (const name of halves.flatMap(Object.keys)) {
    hooks[name] = async (input, output) => {
      for (const half of halves) await half[name]?.(input, output);
    };
  }
  return hooks;
}

/** OpenCode 2. @param {SetupContext} context @returns {Promise<Cleanup | undefined>} */
async function setup(context) {
  // 1.x calls this too, with a smaller context.
  if (!context.session?.hook) return undefined;
  /** @type {Cleanup[]} */
  const cleanups = [];
  if (SETTINGS.scope === "project") cleanups.push(await setUpInjection(context));
  return async () => {
    await Promise.all(cleanups.map((cleanup) => cleanup()));
  };
}

// OpenCode 2 refuses a second plugin with the same id, and both copies may be installed.
const id = `tapline-${SETTINGS.scope}`;

export default SETTINGS.shape === "function" ? server : { id, server, setup };
