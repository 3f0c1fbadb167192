// Requests to the relay's routes that speak JSON.

/**
 * It never throws. There is no `status` if no answer came in time, and no `body` if that was not JSON.
 * @param {string} method @param {string} path @param {{ token?: string, json?: object, patience: number }} options
 * @returns {Promise<{ ok?: boolean, status?: number, body?: any }>}
 */
export async function askRelay(method, path, { token, json, patience }) {
  const headers = { ...(token !== undefined && { authorization: `Bearer ${token}` }), ...(json && { "content-type": "application/json" }) };
  const response = await fetch(path, { method, headers, body: JSON.stringify(json), signal: AbortSignal.timeout(patience) }).catch(() => undefined);
  return { ok: response?.ok, status: response?.status, body: await response?.json().catch(() => undefined) };
}
