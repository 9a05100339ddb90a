// A dial's value as the APIs take it, and as its control shows it. See ui/dials.py for the kinds.

/** @type {Record<string, string>} */
const ESCAPES = { "\n": "\\n", "\t": "\\t", "\\": "\\\\" };
const UNESCAPES = Object.fromEntries(Object.entries(ESCAPES).map(([char, code]) => [code, char]));

/** @param {string} text */
const lines = (text) => text.split("\n").filter(Boolean);

/**
 * @param {string} kind
 * @param {any} value
 */
export function show(kind, value) {
  switch (kind) {
    case "limit":
      return value ?? 0;
    case "seed":
      return String(value ?? "");
    case "bias":
      return Object.entries(value)
        .map((pair) => pair.join(": "))
        .join("\n");
    case "phrases":
      return /** @type {string[]} */ (value)
        .map((phrase) => phrase.replace(/[\n\t\\]/g, (char) => ESCAPES[char]))
        .join("\n");
    default:
      return value;
  }
}

/**
 * What is not understood is passed on as it was typed, for the server to refuse by name.
 * Full-width digits and colons, which a Chinese keyboard types, count as the plain ones.
 * @param {string} kind
 * @param {any} shown
 */
export function parse(kind, shown) {
  switch (kind) {
    case "limit":
      return shown || null;
    case "seed": {
      const seed = shown.normalize("NFKC").trim();
      return seed === "" || seed === "-1" ? null : seed;
    }
    case "bias":
      return Object.fromEntries(lines(shown.normalize("NFKC").replace(/[ \t]/g, "")).map(bias));
    case "phrases":
      return lines(shown).map((line) => line.replace(/\\[nt\\]/g, (code) => UNESCAPES[code]));
    default:
      return shown;
  }
}

/** @param {string} line */
function bias(line) {
  const [token, ...rest] = line.split(":");
  const text = rest.join(":");
  return [token, text && Number.isFinite(Number(text)) ? Number(text) : text];
}
