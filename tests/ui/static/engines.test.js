import assert from "node:assert/strict";
import test from "node:test";
import { bestEngine } from "../../../ui/models/static/engines.js";

for (const [states, current, best] of [
  [["idle", "idle"], "other", "0"],
  [["idle", "ready"], "other", "1"],
  [["idle", "ready"], "0", "0"],
  [["failed", "idle"], "0", "1"],
  [["building", "failed"], "0", "1"],
  [["unavailable", "building"], "0", undefined],
]) {
  test(`of engines that are ${states}, with ${current} chosen, the name picks ${best}`, () => {
    const engines = states.map((state, index) => ({ id: String(index), state }));
    assert.equal(bestEngine(engines, current)?.id, best);
  });
}
