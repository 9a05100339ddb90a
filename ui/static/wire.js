// The link to Python: `call` for one answer, `stream` for many. See ui/rpc.py.
import { call, ConnectionLost, connection } from "./connection.js";
import { randomId } from "./memory.js";
import { Run } from "./run.js";

export { call };

export const whoami = insist(() => call("whoami")).catch(() => ({}));

export function stream(name, args = {}, id = randomId()) {
  return new Run(id, { name, args });
}

/** Follows a run that this or another tab has started, from its first patch. */
export function rejoin(id) {
  return new Run(id);
}

/** For what the page cannot start without: tries again until the app can be reached. */
export async function insist(action) {
  while (true) {
    try {
      return await action();
    } catch (error) {
      if (!(error instanceof ConnectionLost)) throw error;
      await connection.pause();
    }
  }
}
