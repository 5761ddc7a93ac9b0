// The audit log, for administrators.
import { get } from "./api.js";
import { $, h, onTyping } from "./dom.js";
import { t, when } from "./language.js";
import { Listing, caseLink, cell, table } from "./listing.js";
import { WORDS } from "./words.js";

const FIELDS = { q: "audit-search", action: "audit-action", since: "audit-since", until: "audit-until" };

const given = () => Object.entries(FIELDS).map(([name, id]) => [name, $(id).value.trim()]).filter(([, value]) => value);

export const listing = new Listing($("audit"), {
  size: 50,
  fetch: (page) => get("audit", { ...page, ...Object.fromEntries(given()) }),
  empty: () => t("noMatches"),
  draw: (entries) => table(["time", "who", "what", "examId", "patient", "detail"], entries.map((entry) =>
    h("tr", {}, cell(when(entry.at, "medium"), "quiet"), cell(entry.actor), cell(t(`action.${entry.action}`)),
      cell(entry.case_id && caseLink(entry.case_id, entry.exam_id)), cell(entry.patient), cell(entry.detail, "wide wraps")))),
});

for (const key of Object.keys(WORDS).filter((key) => key.startsWith("action."))) {
  const option = new Option("", key.replace("action.", ""));
  option.dataset.text = key;
  $("audit-action").append(option);
}
onTyping($("audit-search"), () => listing.restart());
for (const id of Object.values(FIELDS).slice(1)) $(id).onchange = () => listing.restart();
