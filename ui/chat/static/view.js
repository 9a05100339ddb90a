// The part of a branch that a tab holds: its last messages, and how many lie above them.

/** @typedef {{ id: string, parent: string | null }} Message */
/** @typedef {{ messages: Message[], earlier: number, updated: number | null }} View */

/** @type {View} */
export const EMPTY = { messages: [], earlier: 0, updated: null };

/**
 * The branch's end as it was just read, below what the tab already has above it. A message that
 * has not changed stays the same object, so it is not drawn again.
 * @param {View} held
 * @param {View} latest
 * @returns {View}
 */
export function withLatest(held, { messages, earlier, updated }) {
  const known = new Map(held.messages.map((message) => [message.id, message]));
  const fresh = messages.map((message) => {
    const old = known.get(message.id);
    return old && JSON.stringify(old) === JSON.stringify(message) ? old : message;
  });
  const above = upTo(held, messages[0]?.parent);
  return { messages: [...above, ...fresh], earlier: earlier - above.length, updated };
}

/**
 * New messages go after their parent, in place of whatever followed it.
 * @param {View} held
 * @param {Message[]} messages
 * @returns {View}
 */
export function withNew(held, messages) {
  const { parent } = messages[0];
  const earlier = parent === null ? 0 : held.earlier;
  return { ...held, messages: [...upTo(held, parent), ...messages], earlier };
}

/**
 * @param {View} held
 * @param {View} page The messages just above those held.
 * @returns {View}
 */
export function withEarlier(held, { messages, earlier }) {
  return { ...held, messages: [...messages, ...held.messages], earlier };
}

/**
 * @param {View} view
 * @param {string | null | undefined} last
 */
function upTo({ messages }, last) {
  return messages.slice(0, messages.findIndex(({ id }) => id === last) + 1);
}
