import { t } from "./text.js";

const PATIENCE_MS = 20_000;
const LONG_PATIENCE_MS = 900_000;

/** For a request that the page makes by itself, so that the audit log does not list it as the user's action. */
export const UNASKED = { "X-Unasked": "true" };
const identity = {};

/** From here on, a request is refused if another tab has signed in as somebody else. */
export function actAs(name) {
  identity["X-Account"] = encodeURIComponent(name);
}

export class Refusal extends Error {
  constructor(status, body) {
    const field = body?.detail?.[0]?.loc?.[1];
    const own = body?.code ? t(`refusal.${body.code}`, body, "") : field && t(`invalid.${field}`, {}, "");
    const general = t(`refusal.${status}`, {}, "");
    super(own || general || (typeof body?.detail === "string" ? body.detail : t("refusal.0")));
    this.status = status;
    this.code = body?.code;
    this.facts = body;
  }
}

/** A tag for addresses: each value in them stays one segment, whatever it holds. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
}

export async function send(method, address, body, headers = {}, patience = PATIENCE_MS) {
  const json = body && !(body instanceof Blob);
  const response = await fetch(address, {
    method,
    headers: { ...identity, ...headers, ...(json && { "Content-Type": "application/json" }) },
    body: json ? JSON.stringify(body) : body,
    signal: AbortSignal.timeout(patience),
  }).catch(() => {
    throw new Refusal(0);
  });
  const answer = await response.json().catch(() => null);
  // This leads to the sign-in page, unless another tab has signed in since.
  if (response.status === 401 || answer?.code === "other_account") location.reload();
  if (!response.ok) throw new Refusal(response.status, answer);
  return answer;
}

/** For work that may have to load a model or read a large file. */
export const sendPatiently = (method, address, body) => send(method, address, body, {}, LONG_PATIENCE_MS);

export const get = (address, values = {}, headers = {}) => send("GET", `${address}?${query(values)}`, undefined, headers);

export function toSignIn() {
  location.replace(`/sign-in${location.hash}`);
}

/** Calls during a run lead to one more run after it, so answers never land out of order. */
export function coalesced(work) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}
