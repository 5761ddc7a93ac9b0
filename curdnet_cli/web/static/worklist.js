// The worklist: the exams that have arrived, and which to report next.
import { call, get } from "./api.js";
import { $, h, onTyping } from "./dom.js";
import { t, term } from "./language.js";
import { Listing, caseLink, caseRow, cell, segments, table, tag } from "./listing.js";
import { examTime, personName, readers } from "./patient.js";

const KINDS = { signed: "signed", failed: "alarm", receiving: "" };

const filter = segments($("worklist-filters"), () => listing.restart());
const query = () => $("worklist-search").value.trim();

export const listing = new Listing($("worklist"), {
  size: 100,
  async fetch(page) {
    const { total, exams, outbox } = await get("worklist", { ...page, q: query(), to_do: filter() === "toDo" });
    $("outbox-alarm").hidden = !outbox.waiting && !outbox.refused && !outbox.held;
    $("outbox-alarm").textContent = t("outboxAlarm", outbox);
    $("outbox-alarm").classList.toggle("error", outbox.refused + outbox.held > 0);
    return { total, results: exams };
  },
  empty: () => t(query() ? "noMatches" : filter() === "toDo" ? "nothingToDo" : "noExams"),
  draw: (exams) => table(["patientName", "patient", "exam", "examTime", "images", "lesionFound", "status", "openBy"], exams.map(row)),
});

function row(exam) {
  const what = [exam.organ !== "unspecified" && term(exam.organ), exam.description].filter(Boolean).join(" · ");
  return caseRow(exam.id,
    cell(caseLink(exam.id, personName(exam.patient_name))), cell(exam.patient_id ?? "–"),
    cell([`${what} `, h("span", { className: "quiet" }, exam.exam_id)], "wide"),
    cell(examTime(exam.exam_date, exam.exam_time, exam.received_at)), cell(String(exam.images)),
    cell(exam.lesion ? tag(t(exam.asked ? "lesionAsked" : "lesionMarked"), "draft") : h("span", { className: "quiet" }, exam.lesion === null ? "–" : t("noneMarked"))),
    cell([
      tag(t(`status.${exam.status}`), KINDS[exam.status] ?? "ready"),
      exam.late_files > 0 && tag(t("lateTag", { count: exam.late_files }), "alarm"),
      exam.refused_files > 0 && tag(t("incompleteTag"), "alarm"),
      exam.shared_study && tag(t("sharedStudyTag"), "alarm"),
      exam.corrected_from && tag(t("correctedTag"), "alarm"),
      exam.refused && tag(t("refusedTag"), "alarm"),
    ], "tags"),
    cell(readers(exam.open_by)));
}

// The exam that has waited longest, of those that are ready and that nobody has open.
export async function nextAfter(id) {
  const { exams } = await get("worklist", { to_do: true });
  return exams.find((exam) => exam.id !== id && ["drafted", "edited", "failed"].includes(exam.status) && !exam.open_by.length);
}

// While this exam is read, the server gets the next one ready. If it cannot, that one opens more slowly.
export async function prepareAfter(id) {
  const next = await nextAfter(id).catch(() => null);
  if (next) call("POST", `cases/${next.id}/prepare`).catch(() => {});
}

onTyping($("worklist-search"), () => listing.restart());
