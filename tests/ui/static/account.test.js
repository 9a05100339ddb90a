import assert from "node:assert/strict";
import test from "node:test";
import { Account } from "../../../ui/static/account.js";

function opened(name, memory, app = "/chat") {
  const account = new Account(name, app);
  account.claim(memory);
  return account;
}

function typedBy(name) {
  const memory = new Map();
  const account = opened(name, memory);
  memory.set("draft", "half a thought").set("conversation", "c0ffee00");
  return { memory, account };
}

for (const [first, second] of [
  ["Ada", "Bob"],
  ["Ada", ""],
  ["", "Bob"],
]) {
  test(`"${second}" finds nothing of "${first}", whose tab ends`, () => {
    const { memory, account } = typedBy(first);
    const next = opened(second, memory);
    assert.deepEqual([memory.get("draft"), memory.get("conversation")], ["", ""]);
    account.check(memory);
    next.check(memory);
    assert.deepEqual([account.ended, next.ended], [true, false]);
  });
}

test("the same user keeps their draft and their tab, in any letter case", () => {
  const { memory, account } = typedBy("Ada");
  opened("ADA", memory);
  account.check(memory);
  assert.deepEqual([memory.get("draft"), account.ended], ["half a thought", false]);
});

test("a draft from before anyone was named stays on an app without users", () => {
  const memory = new Map([["draft", "half a thought"]]);
  opened("", memory);
  assert.equal(memory.get("draft"), "half a thought");
});

for (const name of ["Ada", ""]) {
  test(`signing out ends every tab of "${name}", once`, () => {
    const { memory, account } = typedBy(name);
    const other = opened(name, memory);
    let endings = 0;
    other.addEventListener("end", () => endings++);
    account.signOut(memory);
    other.check(memory);
    other.check(memory);
    assert.deepEqual([memory.get("draft"), account.ended, endings], ["", true, 1]);
  });
}

test("two apps on one site do not end each other's tabs", () => {
  const { memory, account } = typedBy("Ada");
  opened("", memory, "/demo");
  account.check(memory);
  assert.equal(account.ended, false);
});

test("each user has keys of their own, and a nameless one has the plain key", () => {
  const keys = ["Ada", "ada", "Bob", ""].map((name) => new Account(name, "/").own("presets"));
  assert.deepEqual(keys, ["presets of ada", "presets of ada", "presets of bob", "presets"]);
});
