import assert from "node:assert/strict";
import { test } from "node:test";
import { LensDials } from "../../../ui/lab/static/lens-dials.js";

const NEUTRAL = { temperature: 1, top_p: 1, top_k: 0 };
const REPLY = { temperature: 0.7, top_p: 0.9, seed: "5", max_tokens: 12 };
const open = (panel) => new LensDials(REPLY, panel, (name) => NEUTRAL[name]);

test("the lens starts from the reply's dials, whatever the panel says", () => {
  const dials = open({ temperature: 1.5 });
  assert.deepEqual([dials.value, dials.changes, dials.panelDiffers], [REPLY, {}, true]);
});

test("it follows only the dial that a hand moves", () => {
  const dials = open({ temperature: 1.5 });
  dials.follow({ temperature: 1.5, top_k: 2 }, true);
  dials.follow({ temperature: 0.3, top_k: 2 }, false);
  assert.deepEqual(dials.value, { ...REPLY, top_k: 2 });
});

test("the panel's dials keep the reply's seed, and turn off what they lack", () => {
  const dials = open({ temperature: 1.5 });
  dials.tryPanel();
  assert.deepEqual(dials.value, { temperature: 1.5, seed: "5" });
  assert.deepEqual(dials.changes, { temperature: 1.5, top_p: 1 });
  dials.reset();
  assert.deepEqual(dials.value, REPLY);
});
