// The archive screen: saved cases, the deletion log, and the export.
import { get } from "./api.js";
import { $, ask, emptyState, h, onTyping, showProblem } from "./dom.js";
import { explain, t, term, when } from "./language.js";

const PAGE = 25;
const SIGNED = { all: {}, signed: { signed: true }, drafts: { signed: false } };

let filter = "all";
let offset = 0;
let asked = 0;

export async function load() {
  const [turn, q, isLog] = [++asked, $("archive-search").value.trim(), filter === "deleted"];
  for (const button of $("filters").children) button.ariaPressed = String(button.value === filter);
  $("archive-search").disabled = isLog;
  if (!$("rows").firstChild) $("rows").append(emptyState(t("loading")));
  const page = { limit: PAGE, offset };
  const { total = 0, results = [], error } = await (
    isLog ? get("deletions", page) : get("cases", { ...page, q, ...SIGNED[filter] })
  ).catch((error) => ({ error }));
  if (turn !== asked) return;
  if (!error && offset && !results.length) return turnTo(0);

  let content = emptyState(t(isLog ? "noDeletions" : q ? "noMatches" : "emptyArchive"));
  if (error) content = emptyState(explain(error)[0], load);
  else if (results.length) content = isLog ? deletionTable(results) : caseTable(results, q);
  $("rows").replaceChildren(content);
  $("rows").scrollTop = 0;
  const range = { first: offset + 1, last: offset + results.length, total };
  $("count").textContent = total ? t("range", range) : "";
  $("newer").hidden = $("older").hidden = total <= PAGE;
  $("newer").disabled = offset === 0;
  $("older").disabled = offset + PAGE >= total;
}

function turnTo(first) {
  offset = first;
  load();
}

const cell = (content, className = "") => h("td", { className }, content);
const tag = (signed) => h("span", { className: `tag ${signed ? "signed" : "draft"}` }, t(signed ? "signed" : "draft"));
const table = (columns, rows) => h("table", {},
  h("thead", {}, h("tr", {}, columns.map((key) => h("th", {}, t(key))))), h("tbody", {}, rows));

function caseTable(cases, query) {
  return table(["examId", "patient", "organ", "report", "status", "signer", "savedColumn"], cases.map((found) => {
    const href = `#case/${found.id}`;
    return h("tr", { className: "openable", onclick: () => (location.hash = href) },
      cell(h("a", { href }, found.exam_id)), cell(found.patient ?? "–"), cell(term(found.organ)),
      cell(excerpt(found.report, query), "wide"), cell([tag(found.signed_version), !found.signer && found.signed_version && h("span", { className: "tag draft" }, t("amending"))]), cell(found.signer ?? "–"),
      cell(when(found.saved_at), "quiet"));
  }));
}

function deletionTable(deletions) {
  return table(["examId", "status", "deletedBy", "reason", "deletedAt"], deletions.map((entry) =>
    h("tr", {}, cell(entry.exam_id), cell(tag(entry.was_signed)), cell(entry.deleted_by),
      cell(entry.reason, "wide"), cell(when(entry.deleted_at), "quiet"))));
}

// The report from just before the first word found, with the words marked.
function excerpt(report, query) {
  if (!query) return report;
  const words = query.split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const pattern = new RegExp(`(${words.join("|")})`, "i");
  const start = Math.max(0, report.search(pattern) - 15);
  return `${start ? "…" : ""}${report.slice(start)}`.split(pattern).map((part, index) =>
    index % 2 ? h("mark", { className: "hit" }, part) : part);
}

async function offerExport() {
  const { total } = await get("cases", { signed: true, limit: 1 });
  if (!total) throw { code: "nothing_to_export" };
  const body = h("p", {}, t("exportHow", { count: total }));
  if (await ask(t("exportTitle"), body, { download: "primary" })) {
    h("a", { href: "api/export", download: "" }).click();
  }
}

onTyping($("archive-search"), () => turnTo(0));
for (const button of $("filters").children) button.onclick = () => ((filter = button.value), turnTo(0));
$("newer").onclick = () => turnTo(offset - PAGE);
$("older").onclick = () => turnTo(offset + PAGE);
$("export").onclick = () => offerExport().catch(showProblem);
