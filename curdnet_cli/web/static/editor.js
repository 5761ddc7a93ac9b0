// The report's text: marks for blanks and doubtful sentences, and Tab to move through the blanks.
import { server } from "./api.js";
import { clauseKey } from "./differences.js";
import { $, h } from "./dom.js";
import { t } from "./language.js";

const area = $("text");
let doubtful = [];
let caretPlaced = false;

export const text = () => area.value;
export const blanks = () => [...area.value.matchAll(new RegExp(server.status.placeholder, "g"))];

export function load(report, draft) {
  area.value = report;
  area.maxLength = server.status.limits.report_characters;
  area.setSelectionRange(0, 0);
  area.scrollTop = 0;
  caretPlaced = false;
  doubtful = draft.sentences.filter((s) => s.doubtful).map((s) => clauseKey(s.text));
}

export function render() {
  const doubts = area.readOnly ? [] : doubtful;
  const pieces = sentences().map((sentence) =>
    // Filling in a measurement does not settle the doubt. Rewording the sentence does.
    doubts.includes(clauseKey(sentence))
      ? h("span", {}, h("mark", { className: "doubt" }, markBlanks(sentence.trimEnd())),
        sentence.slice(sentence.trimEnd().length))
      : h("span", {}, markBlanks(sentence)));
  // A textarea shows a last empty line, and a div needs something on it to do the same.
  $("marks").replaceChildren(...pieces, "\u200b");
  $("marks").scrollTop = area.scrollTop;
  $("doubt-key").hidden = !$("marks").querySelector(".doubt");
  showHint();
}

// The same cuts as curdnet_cli.text.sentences makes.
const sentences = () => area.value.match(/.+?(?:[。！？；]+\s*|[.!?;]+\s+|\n\s*|$)/gs) ?? [];

const markBlanks = (sentence) =>
  sentence.split(new RegExp(`(${server.status.placeholder})`)).map((part, index) =>
    index % 2 ? h("mark", { className: "blank" }, part) : part);

function showHint() {
  const all = blanks();
  const here = all.find((blank) => blank.index === area.selectionStart && isSelected(blank));
  const count = all.length;
  $("hint").className = "grow";
  if (area.readOnly) $("hint").textContent = "";
  else if (here) $("hint").textContent = t("blankHere", { what: t(here[0]), count });
  else $("hint").textContent = t(count ? "blanksLeft" : "noBlanks", { count });
}

const isSelected = (blank) => area.selectionEnd === blank.index + blank[0].length;

function select(blank) {
  area.focus();
  area.setSelectionRange(blank.index, blank.index + blank[0].length);
  const mark = $("marks").querySelectorAll(".blank")[blanks().findIndex((b) => b.index === blank.index)];
  const top = mark.offsetTop - area.scrollTop;
  if (top < 0 || top > area.clientHeight - 40) area.scrollTop = mark.offsetTop - 60;
  showHint();
}

export function focus() {
  const [first] = blanks();
  if (first) select(first);
  else area.focus();
}

export function insistOnBlanks() {
  focus();
  $("hint").textContent = t("fillFirst", { count: blanks().length });
  $("hint").classList.add("urgent");
}

// Puts a sentence after the one that the user last clicked or typed in, or else at the end.
export function insert(sentence) {
  let at = 0;
  for (const passed of sentences()) {
    at += passed.length;
    if (caretPlaced && at >= area.selectionEnd) break;
  }
  const [before, after] = [area.value.slice(0, at), area.value.slice(at)];
  const space = /[\u4e00-\u9fff]/.test(sentence) ? "" : " ";
  const added = (/\S$/.test(before) ? space : "") + sentence.trim() + (after ? space : "");
  replace(at, at, added);
  const blank = blanks().find(({ index }) => index >= at && index < at + added.length);
  if (blank) select(blank);
}

export const rewrite = (report) => replace(0, area.value.length, report);

function replace(start, end, added) {
  area.focus();
  area.setSelectionRange(start, end);
  // Only this way of changing a textarea can be undone with Ctrl+Z.
  document.execCommand("insertText", false, added);
}

area.addEventListener("keydown", (event) => {
  if (event.key !== "Tab" || event.isComposing || area.readOnly) return;
  const next = event.shiftKey
    ? blanks().findLast((blank) => blank.index < area.selectionStart)
    : blanks().find((blank) => blank.index + blank[0].length > area.selectionEnd);
  // Past the last blank, Tab leaves the editor as it does any field.
  if (!next) return;
  event.preventDefault();
  select(next);
});
area.addEventListener("click", () => {
  caretPlaced = true;
  const at = area.selectionStart;
  const blank = blanks().find(({ index, 0: name }) => index < at && at < index + name.length);
  if (blank && at === area.selectionEnd) select(blank);
  else showHint();
});
area.addEventListener("input", () => (caretPlaced = true));
area.addEventListener("keyup", (event) => event.key.startsWith("Arrow") && showHint());
area.addEventListener("scroll", () => ($("marks").scrollTop = area.scrollTop));
