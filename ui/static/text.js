// Page text in the browser's language. See ui/i18n.py.
import { Translator } from "./translator.js";

const { en: singulars, ...languages } = tokendial.data.translations;
const wanted = navigator.language.split("-")[0];

export const language = Object.hasOwn(languages, wanted) ? wanted : "en";

const translator = new Translator(languages[language], singulars);

export function t(english, values) {
  return translator.translate(String(english ?? ""), values);
}

export function tError(english) {
  return translator.translateError(String(english ?? ""));
}
