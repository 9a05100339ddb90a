// Page text in the browser's language. See ui/text.py.
const { translations } = tokendial.data;
const wanted = navigator.language.split("-")[0];
const words = new Map(Object.entries(translations[wanted] ?? {}));

export const language = words.size ? wanted : "en";

export function t(english, values = {}) {
  const text = words.get(english) ?? english;
  return text.replace(/\{(\w+)\}/g, (whole, name) => (Object.hasOwn(values, name) ? values[name] : whole));
}
