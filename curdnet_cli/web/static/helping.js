// Is it helping? What became of the drafts, by month and organ, and the cases behind each number.
import { get } from "./api.js";
import { changes } from "./differences.js";
import { $, emptyState, h } from "./dom.js";
import { explain, t, term } from "./language.js";
import { Listing, caseLink, cell, table } from "./listing.js";
import { plainDay } from "./patient.js";

const OUTCOMES = ["signed", "unchanged", "edited", "added", "removed", "moved", "unfamiliar", "no_draft"];

let chosen = null;

const cases = new Listing($("behind"), {
  size: 10,
  fetch: (page) => get("outcomes/cases", { ...page, ...chosen }),
  empty: () => t("noMatches"),
  draw: (found) => table(["examId", "examDate", "scanner", "signer", "draftToReport"], found.map((one) =>
    h("tr", {}, cell(caseLink(one.id, one.exam_id)), cell(plainDay(one.exam_date)), cell(one.scanner || "–"), cell(one.signer),
      cell(changes(one.draft, one.report), "wide wraps")))),
});

function showCases() {
  $("behind").hidden = !chosen;
  if (!chosen) return;
  $("behind-title").textContent = [chosen.month, term(chosen.organ), t(`outcome.${chosen.outcome}`)].join(" · ");
  cases.restart();
}

function number({ month, organ, counts }, outcome) {
  if (!counts[outcome]) return cell("0", "quiet count");
  const share = outcome !== "signed" && h("span", { className: "quiet" }, ` ${Math.round((100 * counts[outcome]) / counts.signed)}%`);
  const onclick = () => ((chosen = { month, organ, outcome }), showCases());
  return cell(h("button", { className: "plain", onclick }, h("strong", {}, String(counts[outcome])), share));
}

export async function load() {
  const { results = [], uncounted, error } = await get("outcomes").catch((error) => ({ error }));
  const rows = results.map((row) => h("tr", {}, cell(row.month), cell(term(row.organ)), OUTCOMES.map((outcome) => number(row, outcome))));
  const instead = error ? emptyState(explain(error)[0], load) : emptyState(t("noOutcomes"));
  $("outcomes").replaceChildren(rows.length ? table(["month", "organ", ...OUTCOMES.map((name) => `outcome.${name}`)], rows) : instead);
  $("uncounted").hidden = !uncounted;
  $("uncounted").textContent = t("uncounted", { count: uncounted });
  showCases();
}
