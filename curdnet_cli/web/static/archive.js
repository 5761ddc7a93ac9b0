// The archive screen: saved cases, the deletion log, and the export.
import { get } from "./api.js";
import { $, ask, h, onTyping, showProblem } from "./dom.js";
import { t, term, when } from "./language.js";
import { Listing, caseLink, caseRow, cell, segments, table, tag } from "./listing.js";

const SIGNED = { all: {}, signed: { signed: true }, drafts: { signed: false } };

const filter = segments($("filters"), () => (($("archive-search").disabled = isLog()), listing.restart()));
const isLog = () => filter() === "deleted";
const query = () => $("archive-search").value.trim();

export const listing = new Listing($("archive"), {
  fetch: (page) => (isLog() ? get("deletions", page) : get("cases", { ...page, q: query(), ...SIGNED[filter()] })),
  empty: () => t(isLog() ? "noDeletions" : query() ? "noMatches" : "emptyArchive"),
  draw: (results) => (isLog() ? deletionTable(results) : caseTable(results, query())),
});

const stateTag = (signed) => (signed ? tag(t("signed"), "signed") : tag(t("draft"), "draft"));

function caseTable(cases, words) {
  return table(["examId", "patient", "organ", "report", "status", "signer", "savedColumn"], cases.map((found) =>
    caseRow(found.id, cell(caseLink(found.id, found.exam_id)), cell(found.patient ?? "–"), cell(term(found.organ)),
      cell(excerpt(found.report, words), "wide"),
      cell([stateTag(found.signed_version), !found.signer && found.signed_version && tag(t("amending"), "draft")]),
      cell(found.signer ?? "–"), cell(when(found.saved_at), "quiet"))));
}

function deletionTable(deletions) {
  return table(["examId", "status", "deletedBy", "reason", "deletedAt"], deletions.map((entry) =>
    h("tr", {}, cell(entry.exam_id), cell(stateTag(entry.was_signed)), cell(entry.deleted_by),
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

onTyping($("archive-search"), () => listing.restart());
$("export").onclick = () => offerExport().catch(showProblem);
