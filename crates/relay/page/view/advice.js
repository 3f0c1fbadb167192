// Says what a setting or a role withholds, and how to have it.

import { code, notice } from "./dom.js";

/** @param {string} flag @param {string} line */
const setting = (flag, line) => ["start tapline with ", code(flag), ", or put ", code(line), " in its ", code("config.toml"), "."];

/** @param {string} what */
export const captureAdvice = (what) =>
  notice("plain", `${what} are not kept at this capture level. To have them from now on, `, ...setting("--capture redacted", 'capture = "redacted"'));

/** @param {string} what */
export const promptsAdvice = (what) => [`To ${what} from here, `, ...setting("--accept-prompts", "accept_prompts = true")];

/** Why a device sends no prompts. @param {string} what @param {string} [role] */
export const roleAdvice = (what, role) => [
  `This device is ${role === "viewer" ? "a viewer" : "an approver"}, so it cannot ${what}. To do so from here, pair it again with `,
  code("tapline pair --role operator"),
  ".",
];
