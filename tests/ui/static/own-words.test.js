import assert from "node:assert/strict";
import { test } from "node:test";
import { isText, replaced, spaced } from "../../../ui/lab/static/own-words.js";

const steps = (...texts) => texts.map((text) => ({ text }));

test("own words get the space that their place needs", () => {
  const cases = [
    [steps("red", " sea"), "sky", " sky"],
    [steps("red", ","), "and blue", " and blue"],
    [steps("red", ","), "; so", "; so"],
    [steps("red", ","), " and", " and"],
    [steps("light", "house"), "ning", "ning"],
    [steps("(", '"'), "so", "so"],
    [steps("大海", "，"), "和天空", "和天空"],
    [[{ text: "Done." }, { text: "<|im_end|>", end: true }], "Or not", " Or not"],
  ];
  for (const [reply, typed, wanted] of cases) assert.equal(spaced(reply, 1, typed), wanted);
});

test("another token inside a text keeps all that stands around it", () => {
  assert.equal(replaced("a b a b", steps("a", " b", " a", " b"), 1, 1, " c"), "a c a b");
  assert.equal(replaced("a b c", steps("<s>", " a", " b", " c"), 2, 2, " x"), "a x c");
  assert.equal(replaced("a b c", steps("<s>", " a", " b", " c"), 1, 1, "x"), "x b c");
  assert.equal(replaced("a 海 b", steps("a", " ", "", "海", " b"), 2, 3, "sea"), "a sea b");
});

test("a picture of a byte is not text", () => {
  assert.deepEqual(["‹E7›", " ‹E7›‹8C›", "‹b›", "猫"].map(isText), [false, false, true, true]);
});
