// Where signed reports have gone: the outbox screen, and the same under one exam.
import { call, get, may, server } from "./api.js";
import { $, h, showProblem } from "./dom.js";
import { t, when } from "./language.js";
import { Listing, caseLink, cell, segments, table, tag } from "./listing.js";
import { personName } from "./patient.js";

const KINDS = { waiting: "draft", delivered: "signed", refused: "alarm", unqueued: "alarm" };

const filter = segments($("outbox-filters"), () => listing.restart());
const stateTag = (state) => tag(t(`delivery.${state}`), KINDS[state]);
const sendButton = (id, then) => may("signer", "admin") &&
  h("button", { className: "plain", onclick: () => call("POST", `cases/${id}/send`).then(then, showProblem) }, t("sendAgain"));

export const listing = new Listing($("outbox"), {
  fetch: (page) => get("outbox", filter() ? { ...page, state: filter() } : page),
  empty: () => t("emptyOutbox"),
  draw: (entries) => table(["examId", "patientName", "report", "destination", "status", "reason", "tries", "lastTry"], entries.map((entry) =>
    h("tr", {}, cell(caseLink(entry.id, entry.exam_id)), cell([personName(entry.patient_name), h("span", { className: "quiet" }, ` ${entry.patient ?? ""}`)]),
      cell([`${t("version", { number: entry.version })} `, entry.superseded && tag(t("superseded"))]), cell(entry.destination),
      cell([stateTag(entry.state), entry.state === "refused" && !entry.superseded && sendButton(entry.id, () => listing.load())], "tags"),
      cell(entry.reason, "wide wraps"), cell(String(entry.attempts)), cell(when(entry.changed_at), "quiet")))),
});

// A line for each destination of the case's last signed version.
export function deliveries(record, onSent) {
  if (!record.signed_version) return [];
  const own = record.deliveries.filter(({ version }) => version === record.signed_version);
  const lacking = server.status.destinations.filter((name) => !own.some(({ destination }) => destination === name));
  return [...own, ...lacking.map((destination) => ({ destination, state: "unqueued" }))].map(({ destination, state, reason }) =>
    h("div", { className: "bar delivery" }, stateTag(state), destination, h("span", { className: "quiet grow" }, reason),
      KINDS[state] === "alarm" && sendButton(record.id, onSent)));
}
