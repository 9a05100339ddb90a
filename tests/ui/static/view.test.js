import assert from "node:assert/strict";
import { test } from "node:test";
import { withLatest, withNew } from "../../../ui/chat/static/view.js";

/** Each letter is a message under the one before it. */
function view(letters, earlier, parent = null) {
  const messages = [...letters].map((id, at) => ({ id, parent: letters[at - 1] ?? parent }));
  return { messages, earlier, updated: 1 };
}

test("a fresh page joins what was scrolled to, and keeps what has not changed", () => {
  const held = view("cdef", 2, "b");
  const joined = withLatest(held, view("exy", 4, "d"));
  assert.deepEqual(joined, view("cdexy", 2, "b"));
  assert.equal(joined.messages[2], held.messages[2]);
});

test("a page of another branch replaces all", () => {
  assert.deepEqual(withLatest(view("cdef", 2, "b"), view("xy", 9, "w")), view("xy", 9, "w"));
});

test("new messages replace what followed their parent", () => {
  assert.deepEqual(withNew(view("cdef", 2, "b"), view("x", 0, "d").messages), view("cdx", 2, "b"));
  assert.deepEqual(withNew(view("ab", 0), view("xy", 0).messages), view("xy", 0));
});
