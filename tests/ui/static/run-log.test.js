import assert from "node:assert/strict";
import { test } from "node:test";
import { RunLog } from "../../../ui/lab/static/run-log.js";

test("a run displaces the oldest result only once it has one of its own", () => {
  const log = new RunLog(new Map(), "runs", 2);
  const ids = () => log.entries.map(({ id }) => id).join("");
  for (const id of "ab") {
    log.started({ id });
    log.shown(id);
  }
  log.started({ id: "x" });
  log.forget("x");
  assert.equal(ids(), "ab");
  log.started({ id: "c" });
  log.shown("c");
  assert.equal(ids(), "bc");
});
