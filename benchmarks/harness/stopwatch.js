// Notes when a reply's text first shows and when it last grows. Any chat page will do.
({ reply, box }) => {
  const times = (window.stopwatch = {});
  const before = new Set(document.querySelectorAll(reply));
  document.querySelector(box).addEventListener("keydown", () => (times.sent = Date.now()), { once: true });
  let newest;
  new MutationObserver((changes) => {
    if (!newest?.isConnected) newest = [...document.querySelectorAll(reply)].findLast((one) => !before.has(one));
    if (!newest || !(times.first || newest.textContent.trim())) return;
    times.first ??= Date.now();
    if (changes.some(({ target }) => newest.contains(target))) times.last = Date.now();
  }).observe(document.body, { childList: true, characterData: true, subtree: true });
}
