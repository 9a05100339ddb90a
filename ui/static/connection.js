// Requests to the app, and whether it can be reached. See ui/rpc.py.
import { account } from "./account.js";
import { randomId, saved } from "./memory.js";
import { t, tError } from "./text.js";
import { quotaHeaders } from "./zerogpu.js";

const PROBE_MS = 1000;
const PROBE_TIMEOUT_MS = 10_000;
/** What a proxy answers while the app is out of its reach. */
const UNREACHABLE = [502, 503, 504];
const visitor = saved.get("visitor") ?? saved.set("visitor", randomId());
const sender = { visitor, user: account.name };

/** No answer came, so the app may or may not have got the request. */
export class ConnectionLost extends Error {
  constructor() {
    super(t("The connection to the app was lost. Check that it is running, and try again."));
  }
}

/** Dispatches "lost" and "back". In between, it keeps asking for the app. */
class Connection extends EventTarget {
  up = true;

  lose() {
    if (!this.up) return;
    this.up = false;
    this.dispatchEvent(new Event("lost"));
    this.#probe();
  }

  regain() {
    if (this.up) return;
    this.up = true;
    this.dispatchEvent(new Event("back"));
  }

  async #probe() {
    while (!this.up && !account.ended) {
      await this.pause();
      if (!this.up) await call("ping", {}, { timeout: PROBE_TIMEOUT_MS }).catch(() => {});
    }
  }

  /** Waits for a moment, or less if there is a sign that the app can be reached again. */
  async pause() {
    const done = new AbortController();
    await new Promise((resolve) => {
      setTimeout(resolve, PROBE_MS);
      this.addEventListener("back", resolve, { signal: done.signal });
      addEventListener("online", resolve, { signal: done.signal });
    });
    done.abort();
  }
}

export const connection = new Connection();

/**
 * @param {string} path
 * @param {object} body
 * @param {{ signal?: AbortSignal, headers?: Record<string, string> }} options
 */
async function post(path, body, { signal, headers }) {
  const response = await fetch(window.gradio_config.root + path, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...headers },
    body: JSON.stringify(body),
    signal,
  }).catch(() => null);
  if (!response || UNREACHABLE.includes(response.status)) {
    if (signal?.reason?.name !== "AbortError") connection.lose();
    throw new ConnectionLost();
  }
  connection.regain();
  if (response.status === 401) {
    account.end();
    throw new Error(t("Sign in again to go on."));
  }
  if (response.ok || response.status === 410) return response;
  const refusal = await response.json().catch(() => null);
  const { status } = response;
  throw new Error(
    t(refusal?.error?.message ?? "The app answered with error {status}.", { status }),
  );
}

/**
 * Asks one of the routes that follow and stop a run.
 * @param {"follow" | "stop"} route
 * @param {object} args
 * @param {AbortSignal} signal
 */
export const askRoute = (route, args, signal) =>
  post(`/page/${route}`, { ...args, ...sender }, { signal });

/**
 * Calls a Python function, in a Gradio event. It is posted from here because Gradio's own
 * dispatcher reloads the page when an event meets a cut.
 * @param {string} name
 * @param {object} args
 * @param {{ timeout?: number }} options
 * @returns {Promise<any>}
 */
export async function call(name, args = {}, { timeout } = {}) {
  // Gradio copies the whole page for each new session, and this event has no state.
  const event = { data: [JSON.stringify({ name, args, ...sender })], session_hash: "page" };
  const headers = await quotaHeaders();
  const signal = timeout ? AbortSignal.timeout(timeout) : undefined;
  const response = await post("/gradio_api/run/page", event, { signal, headers });
  const whole = await response.json().catch(() => null);
  if (!whole) {
    connection.lose();
    throw new ConnectionLost();
  }
  const answer = JSON.parse(whole.data[0]);
  if ("result" in answer) return answer.result;
  if (answer.account_changed) account.end();
  throw new Error(tError(answer.error));
}
