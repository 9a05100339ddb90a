import assert from "node:assert/strict";
import { test } from "node:test";
import { parse, show } from "../../../ui/static/dial-values.js";

test("any value comes back from its control unchanged", () => {
  const values = [
    ["limit", null],
    ["limit", 7],
    ["seed", null],
    ["seed", "18446744073709551615"],
    ["phrases", ["a\nb", "\\n", " ", "\t"]],
    ["phrases", []],
    ["bias", { 198: -2.5 }],
    ["order", ["min_p", "temperature"]],
  ];
  for (const [kind, value] of values) assert.deepEqual(parse(kind, show(kind, value)), value);
});

test("full-width digits and colons count as the plain ones", () => {
  assert.equal(parse("seed", " ４２ "), "42");
  assert.deepEqual(parse("bias", "１９８：－５"), { 198: -5 });
});

test("a bias that is not understood is passed on, not dropped or read as zero", () => {
  assert.deepEqual(parse("bias", "198\n\n7: x\n8: 1: 2"), { 198: "", 7: "x", 8: "1:2" });
});
