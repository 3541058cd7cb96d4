// Requests to the session's server.

const TIME_FOR_ACTION_MS = 10_000;

export const token = location.hash.slice(1);
export const me = token.split(":")[0];

// The server said no. After any other error, the request may or may not have arrived.
export class Refusal extends Error {}

// `randomUUID` is missing where a tunnel serves the page over plain HTTP.
export const newId = () => String(crypto.getRandomValues(new BigUint64Array(1))[0]);

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Always a POST, for which a browser names the page's origin. Returns the answer's text.
export async function call(path, { headers, timeoutMs = TIME_FOR_ACTION_MS, ...options } = {}) {
  if (!/^[\w.@-]+:\w+$/.test(token)) throw new Refusal("open the whole link that this session printed");
  const response = await fetch(path, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, ...headers },
    signal: AbortSignal.timeout(timeoutMs),
    ...options,
  });
  const text = await response.text();
  if (response.ok) return text;
  // A proxy answers for a server that it cannot reach, and not in words meant for this page.
  const isOwnAnswer = response.status < 500 && response.headers.has("Content-Security-Policy");
  throw isOwnAnswer ? new Refusal(text) : new Error(`status ${response.status}`);
}
