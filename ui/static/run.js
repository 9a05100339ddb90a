// Follows work that the server does for this visitor, across any cut. See ui/runs.py.
import { askRoute, ConnectionLost, call, connection } from "./connection.js";
import { t, tError } from "./text.js";

/** The server ends each answer after five seconds, so a longer silence is a dead connection. */
const SILENCE_MS = 12_000;
/** How long a request that got no answer is asked again. */
const START_MS = 30_000;

/** @typedef {{ patch?: any, renew?: true, end?: true, error?: string | null }} Frame */

/** The server does not have the run: it was restarted, or the run ended long ago. */
class Gone extends Error {
  gone = true;

  constructor() {
    super(t("The app no longer has this work. It may have been restarted."));
  }
}

export class Run {
  #request;
  #offset = 0;
  #stopping = false;
  #left = false;
  #following = new AbortController();

  /**
   * @param {string} id
   * @param {{ name: string, args: object }} [request] Without one, the run exists already.
   */
  constructor(id, request) {
    this.id = id;
    this.#request = request;
  }

  /** Asks the server to finish early, now or when it can be reached. The last patches still come. */
  stop() {
    this.#stopping = true;
    if (!this.#request) this.#tellToStop().catch(() => {});
  }

  /** Ends the iteration, and leaves the run to others who follow it. */
  leave() {
    this.#left = true;
    this.#following.abort();
  }

  async *[Symbol.asyncIterator]() {
    if (!(await this.#start())) return;
    while (!this.#left) {
      try {
        if (this.#stopping) await this.#tellToStop();
        for await (const frame of this.#frames()) {
          this.#offset += 1;
          if (frame.error) throw new Error(tError(frame.error));
          if (frame.end) return;
          if (frame.renew) call("renew", { run: this.id }).catch(() => {});
          else yield frame.patch;
        }
      } catch (error) {
        if (!(error instanceof ConnectionLost)) throw error;
        if (!this.#left) await connection.pause();
      }
    }
  }

  /** Resolves to false if it was stopped before the server had answered. */
  async #start() {
    const deadline = Date.now() + START_MS;
    while (this.#request) {
      try {
        await call("start", { run: this.id, ...this.#request }, { timeout: 4 * START_MS });
        this.#request = undefined;
      } catch (error) {
        if (!(error instanceof ConnectionLost) || Date.now() > deadline) throw error;
        await connection.pause();
        if (this.#stopping && !connection.up) return false;
      }
    }
    return true;
  }

  #tellToStop() {
    return askRoute("stop", { run: this.id }, AbortSignal.timeout(SILENCE_MS));
  }

  /** @returns {AsyncGenerator<Frame>} The frames of one answer. */
  async *#frames() {
    const following = new AbortController();
    this.#following = following;
    const watch = () => setTimeout(() => following.abort(new ConnectionLost()), SILENCE_MS);
    let watchdog = watch();
    try {
      const where = { run: this.id, offset: this.#offset };
      const response = await askRoute("follow", where, following.signal);
      if (response.status === 410 || !response.body) throw new Gone();
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let unfinished = "";
      while (true) {
        const chunk = await reader.read().catch(() => null);
        if (!chunk) throw new ConnectionLost();
        if (chunk.done) return;
        clearTimeout(watchdog);
        watchdog = watch();
        const events = (unfinished + chunk.value).split("\n\n");
        unfinished = events.pop() ?? "";
        for (const event of events) yield JSON.parse(event.slice("data: ".length));
      }
    } finally {
      clearTimeout(watchdog);
    }
  }
}
