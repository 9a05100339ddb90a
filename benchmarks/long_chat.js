// Runs in the page for long_chat.py. It leaves `drawn`: a promise of the milliseconds from the next
// click on a conversation's row until a reply has been painted.

/** @param {{ row: string, reply: string }} selectors */
({ row, reply }) => {
  const drawn = new Promise((resolve) => {
    /** @param {Event} click */
    function watch({ timeStamp }) {
      const observer = new MutationObserver(() => {
        if (!document.querySelector(reply)) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
      });
      observer.observe(document.body, { childList: true, subtree: true });
    }
    document.querySelector(row)?.addEventListener("click", watch, { once: true });
  });
  Object.assign(window, { drawn });
};
