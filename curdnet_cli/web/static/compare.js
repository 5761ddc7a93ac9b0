// Past cases beside the draft: those with similar images or a like lesion, or those that match a search.
import { call, get, server } from "./api.js";
import { markNew, onlyIn } from "./differences.js";
import { $, emptyState, h, note, onTyping } from "./dom.js";
import * as editor from "./editor.js";
import { explain, t, term } from "./language.js";
import { pastThumbs } from "./viewer.js";

const PAGE = 5;
const MOST = 100;

let caseId;
let lesion = null; // {number, image, frame, box, organ}, while like lesions are shown
let wanted = PAGE;
let found = null; // {results, total?, reindexing?} or {error}. null while the first page loads
let asked = 0;
let cards = [];
// Text can be copied from any case that was on screen, so signing looks at them all.
const seen = new Set();

export const seenCases = () => [...seen].slice(-server.status.limits.seen);

export const forgetSeen = () => seen.clear();

export function showFor(id) {
  caseId = id;
  showLike(null);
}

// With null, it is whole exams that are compared.
export function showLike(one) {
  lesion = one;
  $("past-search").value = "";
  restart();
}

function restart() {
  [wanted, found] = [PAGE, null];
  render();
  load();
}

async function load() {
  const [turn, q] = [++asked, $("past-search").value.trim()];
  const answer = await (q ? get("past-cases", { q, limit: wanted }) : similar())
    .catch((error) => ({ error }));
  if (turn !== asked) return;
  found = answer;
  for (const { id } of found.results ?? []) seen.add(id);
  render();
}

async function similar() {
  if (lesion) {
    const { number, ...place } = lesion;
    return call("POST", `cases/${caseId}/similar-lesions`, { ...place, k: wanted });
  }
  const [answer, status] = await Promise.all([
    get(`cases/${caseId}/similar`, { k: wanted }),
    get("status"),
  ]);
  return { ...answer, reindexing: status.reindexing };
}

export function render() {
  const searched = found?.total !== undefined;
  $("past-title").textContent = searched ? t("matches", { count: found.total }) : lesion ? t("likeLesion", lesion) : t("similar");
  cards = (found?.results ?? []).map(card);
  const parts = cards.map(({ element }) => element);
  if (!found) parts.push(emptyState(t("loading")));
  else if (found.error) {
    parts.push(emptyState(explain(found.error)[0], !["no_matcher", "no_finder"].includes(found.error.code) && restart));
  } else if (!cards.length) parts.push(emptyState(t(searched ? "noMatches" : "noSimilar")));
  else if (cards.length === wanted && wanted < Math.min(found.total ?? MOST, MOST)) {
    parts.push(h("button", { onclick: () => ((wanted += PAGE), load()) }, t("more")));
  }
  if (found?.reindexing) parts.unshift(note("", t("reindexing", { count: found.reindexing })));
  if (lesion && !searched) parts.unshift(h("button", { className: "plain", onclick: () => showLike(null) }, t("wholeExams")));
  $("past").replaceChildren(...parts);
  markDifferences();
}

// Redraws only the marks, so that typing loads no image again.
export function markDifferences() {
  for (const { mark } of cards) mark(editor.text());
}

function card(past) {
  const isSigned = past.source === "archive";
  const heading = h("div", { className: "bar" },
    past.score !== undefined && h("span", { className: "score", title: t("score") }, past.score.toFixed(2)),
    h("span", {}, term(past.organ)),
    isSigned
      ? h("a", { className: "quiet grow clip", href: `#case/${past.id}`, target: "_blank" }, past.exam_id)
      : h("span", { className: "quiet grow clip" }, past.exam_id),
    h("span", { className: isSigned ? "tag signed" : "tag" }, t(isSigned ? "signed" : "training")));
  const buttons = past.sentences.map((sentence) =>
    h("button", { className: "sentence", title: t(sentence.masked ? "take" : "notLent"), onclick: editor.taking(sentence.masked) }));
  const onlyYours = h("details", { className: "quiet" });

  function mark(report) {
    buttons.forEach((button, index) => {
      button.replaceChildren(h("span", {}, markNew(past.sentences[index].text, report)));
      button.disabled = $("text").readOnly || !past.sentences[index].masked;
    });
    const extra = onlyIn(report, past.report);
    onlyYours.hidden = !extra.length;
    onlyYours.replaceChildren(h("summary", {}, t("onlyYours", { count: extra.length })),
      ...extra.map((clause) => h("p", {}, clause)));
  }

  const element = h("article", { className: "past" }, heading,
    past.images.length > 0 && pastThumbs(past.images, past.exam_id), h("div", {}, buttons), onlyYours);
  return { element, mark };
}

onTyping($("past-search"), restart);
