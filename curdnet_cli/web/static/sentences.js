// Where the draft's sentences are in a report that the reader has edited, and settling their side.
import { server } from "./api.js";
import { merge, words } from "./differences.js";

const LEAST_LIKENESS = 0.6;
// What a reader types into a blank stays within its sentence.
const FILLING = String.raw`(?:(?![。；\n]|[.;]\s)[^]){0,60}`;
const SIDE = "(_Side_|[Ll]eft|[Rr]ight|[Bb]oth|[Bb]ilateral|[左右双])";

// Sentences with their closing marks and spaces, so that joining them gives the text.
export const cut = (text) => text.match(/.+?(?:[。！？；]+\s*|[.!?;]+\s+|\n\s*|$)/gs) ?? [];

const splitAtBlanks = (form) => form.trim().split(new RegExp(`(${server.status.placeholder})`));
const formsOf = ({ text, by_side: bySide }) => Object.entries({ ...bySide, "": text });

function patternOf(form) {
  const parts = splitAtBlanks(form);
  const hasWords = parts.some((part, index) => index % 2 === 0 && /\p{L}/u.test(part));
  const source = parts.map((part, index) => {
    // A full stop or a comma before a digit lies inside a number.
    if (index % 2 === 0) return part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/^(\\\.|,)$/, "$&(?!\\d)");
    if (!hasWords) return `(${part})`;
    if (part === "_Side_") return SIDE;
    return `(${FILLING}${index === parts.length - 2 && !parts.at(-1) ? "" : "?"})`;
  });
  return new RegExp(String.raw`(?<![\p{L}\p{N}] ?)(?!\s)${source.join("")}`, "gu");
}

function likeness(one, other) {
  const [mine, theirs] = [one, other].map((text) => new Set(words(text).map((word) => word.trim())));
  return (2 * [...mine].filter((word) => theirs.has(word)).length) / (mine.size + theirs.size);
}

// For each sentence of the draft: {start, end, form, side, values | reworded}, or null if it is gone.
// `form` is the wording that it has, `side` is that form's, and `values` are what fills its blanks.
export function locate(text, draft) {
  const found = [];
  const isFree = (start, end) => found.every((one) => !one || end <= one.start || start >= one.end);
  for (const sentence of draft.sentences ?? []) {
    const after = found.findLast(Boolean)?.end ?? 0;
    const matches = formsOf(sentence).filter(([, form]) => form.trim()).flatMap(([side, form]) =>
      [...text.matchAll(patternOf(form))].map((match) =>
        ({ start: match.index, end: match.index + match[0].length, form, side, values: match.slice(1) })))
      .filter(({ start, end }) => isFree(start, end));
    // The next one in the report. The wording for both sides can begin with the one for the left.
    matches.sort((a, b) => (a.start < after) - (b.start < after) || a.start - b.start || b.end - a.end ||
      a.values.length - b.values.length);
    found.push(matches[0] ?? null);
  }
  const pairs = [];
  let start = 0;
  for (const piece of cut(text)) {
    const range = { start: start + piece.search(/\S|$/), end: start + piece.trimEnd().length };
    start += piece.length;
    if (range.start >= range.end || !isFree(range.start, range.end)) continue;
    found.forEach((one, index) => one || formsOf(draft.sentences[index]).forEach(([side, form]) =>
      pairs.push([likeness(piece, form), index, { ...range, form, side, reworded: true }])));
  }
  for (const [score, index, one] of pairs.sort((a, b) => b[0] - a[0])) {
    if (score >= LEAST_LIKENESS && !found[index] && isFree(one.start, one.end)) found[index] = one;
  }
  return found;
}

export const dependsOnSide = (draft) => (draft.sentences ?? []).some((sentence) => sentence.by_side);

// The side that the report's sentences are settled on, or "".
export function settledSide(text, draft) {
  const found = locate(text, draft);
  const fits = (side) => draft.sentences.every(({ by_side: bySide }, index) =>
    !bySide || !found[index] || bySide[side].trim() === found[index].form.trim());
  const isAnyFound = draft.sentences.some((sentence, index) => sentence.by_side && found[index]);
  return (isAnyFound && ["left", "right", "both"].find(fits)) || "";
}

// The report with `side` in every sentence that depends on it, and how many the reader must check.
export function settle(text, draft, side) {
  const [found, before] = [locate(text, draft), settledSide(text, draft)];
  const changes = [];
  let unsettled = 0;
  (draft.sentences ?? []).forEach((sentence, index) => {
    if (!sentence.by_side) return;
    const [one, wanted] = [found[index], sentence.by_side[side]];
    if (!one) {
      // A sentence that the former side had no use for comes back. One that the reader cut does not.
      if ((before ? sentence.by_side[before] : sentence.text).trim()) unsettled++;
      else if (wanted.trim()) changes.push(insertion(text, found.slice(0, index).findLast(Boolean), wanted));
      return;
    }
    const own = text.slice(one.start, one.end);
    const settled = one.reworded ? merge(one.form.trim(), own, wanted.trim()) : refilled(wanted, side, one);
    // Nothing says which of two sides a value that was typed before any side belongs to.
    const isTyped = one.values?.some((value) => !/^_\w+_$/.test(value));
    if (one.reworded || (side === "both" && !one.side && isTyped)) unsettled++;
    if (settled !== null) changes.push(settled ? { ...one, text: settled } : removal(text, one));
  });
  let [result, copied] = ["", 0];
  for (const change of changes.sort((a, b) => a.start - b.start)) {
    result += text.slice(copied, Math.max(copied, change.start)) + change.text;
    copied = Math.max(copied, change.end);
  }
  return { text: result + text.slice(copied), unsettled };
}

const blanksOf = (form) => splitAtBlanks(form).filter((_, index) => index % 2);

// The wording for both sides may state the lesion once for each. Then a value keeps to its side.
function refilled(form, side, former) {
  const startsLeft = (both) => /left|左/i.test(both.match(/left|right|[左右]/i)?.[0]);
  const filled = blanksOf(former.form).map((name, index) => ({ name, value: former.values[index] }));
  const queues = {};
  for (const name of new Set(blanksOf(form))) {
    const values = name === "_Side_" ? [] : filled.filter((one) => one.name === name).map((one) => one.value);
    const count = blanksOf(form).filter((other) => other === name).length;
    if (side === "both" && count === 2 * values.length && former.side === (startsLeft(form) ? "right" : "left")) {
      values.unshift(...values.map(() => name));
    } else if (former.side === "both" && values.length === 2 * count && side === (startsLeft(former.form) ? "right" : "left")) {
      values.splice(0, count);
    }
    queues[name] = values;
  }
  return splitAtBlanks(form).map((part, index) => (index % 2 ? queues[part].shift() ?? part : part)).join("");
}

function removal(text, { start, end }) {
  const startsLine = /(^|\n)$/.test(text.slice(0, start));
  if (startsLine) return { start, end: end + text.slice(end).match(/^ *\n?/)[0].length, text: "" };
  return { start: start - text.slice(0, start).match(/ *$/)[0].length, end, text: "" };
}

function insertion(text, previous, form) {
  if (!previous) return { start: 0, end: 0, text: form };
  const hasOwnLine = form.endsWith("\n") && text[previous.end] === "\n";
  return { start: previous.end, end: previous.end, text: (hasOwnLine ? "\n" : gap(form)) + form.trim() };
}

export const isChinese = (text) => /[\u4e00-\u9fff]/.test(text);
export const gap = (sentence) => (isChinese(sentence) ? "" : " ");
