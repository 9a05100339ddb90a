// The link to Python: `call` for one answer, `stream` for many. See ui/wire.py.
import { account } from "./account.js";
import { randomId, saved } from "./memory.js";
import { t } from "./text.js";

const LOST = "The connection to the app was lost. Check that it is running, and try again.";
const SILENCE = 4000;
const visitor = saved.get("visitor") ?? saved.set("visitor", randomId());
const sender = { visitor, user: account.name };
const ends = new Map(); // stream name, or undefined for functions -> its component, once mounted
const runs = new Map();
const expected = new Map(); // channel -> the number of its next frame
let inbox = Promise.resolve();

function endOf(name) {
  if (!ends.has(name)) ends.set(name, deferred());
  return ends.get(name);
}

function deferred() {
  const result = {};
  result.promise = new Promise((resolve) => (result.resolve = resolve));
  return result;
}

export function mount({ props, trigger, watch, server }) {
  watch("value", () => {
    const frame = JSON.parse(props.value);
    inbox = inbox.then(() => receive(frame)).catch(() => lose(props.stream));
  });
  endOf(props.stream).resolve({ trigger, server });
}

export async function call(name, args = {}) {
  const { server } = await endOf(undefined).promise;
  const answer = await server.call({ name, args, ...sender }).catch(() => null);
  if (answer && "result" in answer) return answer.result;
  if (answer ? answer.account_changed : await isSignedOut()) account.end();
  throw new Error(t(answer?.error ?? LOST));
}

/** Gradio does not say why a call failed. */
async function isSignedOut() {
  const answer = await fetch(`${window.gradio_config.root}/gradio_api/app_id`).catch(() => null);
  return answer?.status === 401;
}

export const whoami = call("whoami").catch(() => ({}));

export function stream(name, args = {}) {
  const run = new Run(name);
  runs.set(run.id, run);
  endOf(name).promise.then(({ trigger }) => trigger("submit", { run: run.id, args, ...sender }));
  return run;
}

/** Fails every run of a stream whose Gradio event has failed. */
export function lose(name) {
  for (const run of runs.values()) if (run.name === name) run.lose();
  call("ping").catch(() => {}); // it may have failed because the account changed
}

async function receive(frame) {
  const { channel } = frame;
  const start = expected.get(channel) ?? 0;
  if (frame.n < start) return;
  const frames = frame.n === start ? [frame] : await call("replay", { channel, start });
  expected.set(channel, (frames.at(-1) ?? frame).n + 1);
  if (frames[0]?.n !== start) throw new Error("The missing frames are gone");
  for (const each of frames) runs.get(each.run)?.take(each);
}

class Run {
  id = randomId();
  #frames = [];
  #opened = deferred();
  #arrived = deferred();
  #watchdog;

  constructor(name) {
    this.name = name;
    this.#watch();
  }

  /** Gradio tells no listener when the connection drops, so a silent run asks if the app is there. */
  #watch() {
    clearTimeout(this.#watchdog);
    this.#watchdog = setTimeout(() => {
      if (runs.has(this.id)) call("ping").then(() => this.#watch(), () => this.lose());
    }, SILENCE);
  }

  lose() {
    this.take({ end: true, error: LOST });
  }

  take(frame) {
    if (frame.end) runs.delete(this.id);
    else this.#watch();
    this.#frames.push(frame);
    this.#opened.resolve();
    this.#arrived.resolve();
  }

  /** Asks the server to finish early. Its last patches still arrive. */
  async stop() {
    await this.#opened.promise;
    if (!runs.has(this.id)) return;
    await call("stop", { run: this.id }).catch(() => this.lose());
  }

  async *[Symbol.asyncIterator]() {
    try {
      while (true) {
        await this.#arrived.promise;
        this.#arrived = deferred();
        for (const frame of this.#frames.splice(0)) {
          if (frame.error) throw new Error(t(frame.error));
          if (frame.end) return;
          if ("patch" in frame) yield frame.patch;
        }
      }
    } finally {
      this.stop();
    }
  }
}
