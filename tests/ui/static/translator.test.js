import assert from "node:assert/strict";
import test from "node:test";
import { Translator } from "../../../ui/static/translator.js";

const singulars = { "{n} days": "{n} day", "It has {n} rows.": "It has {n} row." };
const english = new Translator({}, singulars);
const chinese = new Translator(
  {
    "{n} days": "{n} 天",
    "It has {n} rows.": "共 {n} 行。",
    "{name} is empty.": "{name} 是空的。",
    "The list {name} is empty.": "列表 {name} 是空的。",
    "{name} is larger than {limit} MB.": "超过 {limit} MB：{name}。",
    "{name} could not be loaded: {reason}": "无法加载 {name}：{reason}",
    "{label} must be a number.": "{label}必须是数字。",
    "Column {letter}": "第 {letter} 列",
    "Copy {name}": "复制 {name}",
    "Try again.": "请重试。",
    Title: "标题",
    "The app reports: {message}": "原文：{message}",
  },
  singulars,
);

test("English has a singular for 1 alone, and Chinese has none", () => {
  const days = (translator) =>
    [0, 1, "1", 1.5, 21].map((n) => translator.translate("{n} days", { n }));
  assert.deepEqual(days(english), ["0 days", "1 day", "1 day", "1.5 days", "21 days"]);
  assert.equal(days(chinese)[1], "1 天");
  assert.equal(english.translate("a.csv: It has 1 rows."), "a.csv: It has 1 row.");
});

for (const [message, translated] of [
  ["a.txt is empty.", "a.txt 是空的。"],
  ["The list x is empty.", "列表 x 是空的。"],
  ["It has 1 row.", "共 1 行。"],
  ["a. b: c.txt is larger than 8 MB.", "超过 8 MB：a. b: c.txt。"],
  ["file.json: Try again.", "file.json: 请重试。"],
  ["Column A: a.txt is empty.", "第 A 列: a.txt 是空的。"],
  ["Copy of chat.json: Try again.", "Copy of chat.json: 请重试。"],
  ["a.txt is empty. Try again.", "a.txt 是空的。请重试。"],
  ["Who knows. Try again.", "Who knows. 请重试。"],
  ["m could not be loaded: w.bin is empty. Try again.", "无法加载 m：w.bin 是空的。请重试。"],
  ["Title must be a number.", "标题必须是数字。"],
  ["Title is empty.", "Title 是空的。"],
  ["{limit} $& {n} is larger than 8 MB.", "超过 8 MB：{limit} $& {n}。"],
]) {
  test(`a filled-in message is translated: ${message}`, () => {
    assert.equal(chinese.translate(message), translated);
  });
}

for (const text of [
  "Copy that",
  "Title: a poem",
  "It has many rows.",
  "{n} {x}",
  "constructor",
  "",
]) {
  test(`other text is left alone: ${text}`, () => assert.equal(chinese.translate(text), text));
}

test("braces in a value stay as they were typed", () => {
  const filled = chinese.translate("{name} is larger than {limit} MB.", {
    name: "{limit}",
    limit: 8,
  });
  assert.equal(filled, "超过 8 MB：{limit}。");
});

test("only an unknown error gets a lead-in, and only in another language", () => {
  assert.equal(chinese.translateError("Bad {message}."), "原文：Bad {message}.");
  assert.equal(chinese.translateError("Try again."), "请重试。");
  assert.equal(english.translateError("Bad magic."), "Bad magic.");
});

test("long and repetitive text takes no time", () => {
  const started = performance.now();
  for (const unit of [" is larger than ", "a could not be loaded: ", ". ", ": ", " ", "{", "1"]) {
    for (const length of [3900, 5_000_000]) chinese.translate(unit.repeat(length / unit.length));
  }
  assert.ok(performance.now() - started < 2000);
});
