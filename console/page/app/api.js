import { t } from "./text.js";

const PATIENCE_MS = 20_000;

export class Refusal extends Error {
  constructor(status, body) {
    const own = body?.code && t(`refusal.${body.code}`, body, "");
    const general = t(`refusal.${status}`, {}, "");
    super(own || general || (typeof body?.detail === "string" ? body.detail : t("refusal.0")));
    this.status = status;
  }
}

/** A tag for addresses: each value in them stays one segment, whatever it holds. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
}

export async function send(method, address, body) {
  const response = await fetch(address, {
    method,
    headers: body ? { "Content-Type": "application/json" } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Refusal(0);
  });
  if (response.status === 401) toSignIn();
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new Refusal(response.status, answer);
  return answer;
}

export const get = (address, values = {}) => send("GET", `${address}?${query(values)}`);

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
