// The sidebar's rows. Each is made once, so a redraw loses neither the focus nor a click under way.
import { arrange } from "../../static/arrange.js";
import { h, iconButton } from "../../static/dom.js";
import { t } from "../../static/text.js";

/**
 * See `Summary` in storage/conversations/search.py. Times are in seconds.
 * @typedef {{ id: string, title: string, updated: number, expires: number | null }} Summary
 * @typedef {{ open: (shown: Summary) => void, manage: (shown: Summary) => void }} Actions
 */

const DAY = 86_400_000;

export class ConversationList {
  /** @type {HTMLElement} */
  element = h(".td-conversations");
  /** @type {Map<string, Row>} */
  #rows = new Map();
  #headings = [t("Today"), t("Yesterday"), t("Earlier")].map((age) => h("h2", age));
  #nothing = h("p", { role: "status" });
  #actions;
  #lastResort;

  /**
   * @param {Actions} actions
   * @param {HTMLElement} lastResort Gets the focus when the row that had it was the only one.
   */
  constructor(actions, lastResort) {
    this.#actions = actions;
    this.#lastResort = lastResort;
    this.element.append(this.#nothing);
  }

  /**
   * @param {Summary[]} conversations Latest first.
   * @param {string} ifNone
   */
  show(conversations, ifNone) {
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    const place = [...this.#rows.values()].findIndex(({ element }) => element.contains(focused));
    const rows = conversations.map((each) => {
      const row = this.#rows.get(each.id) ?? new Row(each, this.#actions);
      row.show(each);
      return row;
    });
    this.#rows = new Map(rows.map((row) => [row.shown.id, row]));
    this.#nothing.textContent = rows.length ? "" : ifNone;
    const parts = rows.flatMap((row) => [this.#headings[ageOf(row.shown)], row.element]);
    arrange(this.element, [this.#nothing, ...parts]);
    if (place < 0 || document.activeElement === focused) return;
    const neighbour = (rows[place] ?? rows.at(-1))?.opener ?? this.#lastResort;
    (focused.isConnected ? focused : neighbour).focus();
  }

  /** @param {string} current The id of the open conversation. */
  mark(current) {
    for (const [id, { opener }] of this.#rows) opener.ariaCurrent = String(id === current);
  }
}

class Row {
  /**
   * @param {Summary} shown
   * @param {Actions} actions
   */
  constructor(shown, { open, manage }) {
    this.shown = shown;
    this.opener = h("button", {
      onclick: () => open(this.shown),
      "data-id": shown.id,
      dir: "auto",
    });
    this.more = iconButton("more", "", () => manage(this.shown), { "aria-haspopup": "dialog" });
    this.expiry = h("p.td-expiry");
    this.element = h("div", h(".td-conversation", this.opener, this.more), this.expiry);
  }

  /** @param {Summary} shown */
  show(shown) {
    this.shown = shown;
    const title = shown.title || t("Conversation");
    if (this.opener.title !== title) this.opener.textContent = this.opener.title = title;
    this.more.title = this.more.ariaLabel = t("Rename, export or delete: {title}", { title });
    this.expiry.textContent = ownExpiry(shown);
    this.expiry.hidden = !this.expiry.textContent;
  }
}

/**
 * 0 for today, 1 for yesterday, and 2 for anything earlier.
 * @param {Summary} conversation
 */
function ageOf({ updated }) {
  const days = Math.ceil((new Date().setHours(0, 0, 0, 0) - updated * 1000) / DAY);
  return Math.min(Math.max(days, 0), 2);
}

/**
 * One that was begun on a shared app still expires where the others are kept.
 * @param {Summary} conversation
 */
function ownExpiry({ expires }) {
  if (!expires || tokendial.data.storage.days) return "";
  const day = new Date(expires * 1000);
  const date = day.toLocaleDateString(navigator.language, { dateStyle: "medium" });
  return t("Will be deleted on {date} unless you go on.", { date });
}
