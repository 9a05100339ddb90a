// Runs in the page for lab.py. Each function acts, and answers the milliseconds until the result
// has been painted.
() => {
  const find = (selector) => document.querySelector(selector);

  function timed(action, done) {
    return new Promise((resolve) => {
      const start = performance.now();
      const observer = new MutationObserver(() => {
        if (!done()) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
      });
      observer.observe(document.body, { childList: true, subtree: true });
      action();
    });
  }

  window.lab = {
    redraw(value) {
      const slider = find(".td-dial-temperature input[type=range]");
      const old = find(".lab-chart .lab-row");
      return timed(() => {
        slider.value = value;
        slider.dispatchEvent(new Event("input", { bubbles: true }));
      }, () => !old.isConnected);
    },

    branch(index) {
      const old = find(".lab-text");
      return timed(
        () => find("button.lab-row:not(.own)").click(),
        () => !old.isConnected && find(`.lab-token[data-index="${index + 1}"]`),
      );
    },

    sweep() {
      const old = find(".lab-results");
      return timed(
        () => find(".lab-sweep .lab-run").click(),
        () => !old?.isConnected && find(".lab-sweep .lab-run.primary"),
      );
    },
  };
}
