// Trades the code in a pairing link for this device's own token.

const DEVICES = ["iPhone", "iPad", "Android", "Mac", "Windows", "Linux"];
const PATIENCE_MS = 15_000;

/** @param {string} link */
export const codeIn = (link) => /#pair=(\w+)/.exec(link)?.[1] ?? "";

/** Takes the code out of the address bar, where a reload would try it again. */
export function takeCodeFromAddress() {
  const code = codeIn(location.hash);
  if (code) history.replaceState(null, "", location.pathname);
  return code;
}

/** @param {string} code @returns {Promise<{ token: string, fault: string }>} */
export async function pair(code) {
  const name = DEVICES.find((device) => navigator.userAgent.includes(device)) ?? "browser";
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ code, name }) };
  const response = await fetch("pair", { ...request, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => undefined);
  const { token = "", detail } = (await response?.json().catch(() => undefined)) ?? {};
  if (token) return { token, fault: "" };
  const isSpent = response?.status === 401 || response?.status === 429;
  const why = isSpent ? "the code is wrong, used, or over five minutes old" : (detail ?? "the relay did not answer");
  return { token: "", fault: `Not paired: ${why}. Run “tapline pair” for a new code.` };
}
