// Whose exam is open, and who else has it open. The banner stays in view while it is reported.
import { call, server } from "./api.js";
import { $, h } from "./dom.js";
import { day, t, when } from "./language.js";

const IS_HAN = /^[\p{Script=Han}\p{Script=Hangul}^]+$/u;
// crypto.randomUUID is not offered over plain HTTP.
const tab = crypto.getRandomValues(new Uint32Array(3)).join("-");

let reported = null;

// DICOM writes family^given^middle, once for each script, with = between the scripts.
export function personName(name) {
  const forms = (name ?? "").split("=").map((form) => {
    const [family, ...rest] = form.split("^").filter(Boolean);
    return IS_HAN.test(form) ? form.replaceAll("^", "") : [family, rest.join(" ")].filter(Boolean).join(", ");
  }).filter(Boolean);
  const native = forms.find((form) => IS_HAN.test(form)) ?? forms[0] ?? t("noName");
  return [native, ...forms.filter((form) => form !== native).map((form) => `(${form})`)].join(" ");
}

export const plainDay = (date) => day(`${date}T00:00`);
export const examTime = (date, time, received) =>
  (!date ? t("receivedAt", { time: when(received) }) : time ? when(`${date}T${time}`) : plainDay(date));
export const readers = (names) => names.map((name) => name || t("someone")).join(" · ");

export function render(record) {
  $("banner").hidden = !record?.details;
  if (!record?.details) return;
  const { name, birth_date: born, sex, study_time: time, description } = record.details;
  const fact = (key, value, remark) =>
    h("span", {}, h("span", { className: "quiet" }, `${t(key)} `), value || "–", remark && h("span", { className: "quiet" }, ` ${remark}`));
  $("whose").replaceChildren(h("strong", {}, personName(name)),
    fact("patient", record.patient, record.issuer), fact("birthDate", born && plainDay(born)),
    ...(sex ? [h("span", {}, t(`sex.${sex}`))] : []),
    fact("examDate", examTime(record.exam_date, time, record.created_at), description));
}

// Tells the server which exam this tab has open, if any.
export async function reportPresence(id) {
  if (id !== reported) $("others").hidden = true;
  if (!server.status?.worklist || (!id && !reported)) return;
  reported = id;
  const { others } = await call("PUT", "presence", { tab, case: id, name: $("signer").value }).catch(() => ({ others: [] }));
  if (id !== reported) return;
  $("others").hidden = !others.length;
  $("others").textContent = t("alsoOpenBy", { names: readers(others) });
}

window.addEventListener("pagehide", () => reportPresence(null));
