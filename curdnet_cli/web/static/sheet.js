// The report on paper.
import { $, h } from "./dom.js";
import { day, t, term, when } from "./language.js";
import { personName, plainDay } from "./patient.js";

// The pictures are placed early, since printing does not wait for them to load.
const pictures = h("div", { className: "pictures" });

// Of a loop, the sheet shows the frame of its likeliest lesion, or else the first.
export function loadPictures(frames, boxes) {
  const chosen = frames.filter(({ image, frame }) => frame === (boxes.find((one) => one.image === image)?.frame ?? 0));
  pictures.replaceChildren(...chosen.map(({ url, name }) => h("img", { src: url, alt: name })));
}

export function fill(record, edit, isSigned) {
  const fact = (key, value) => value && h("span", {}, `${t(key)}: `, h("strong", {}, value));
  const signature = { name: record.signer, time: isSigned && when(record.saved_at) };
  const part = (tag, ...children) => h(tag, {}, h("tr", {}, h("td", {}, children)));
  // Browsers repeat a table's head on every page.
  $("sheet").replaceChildren(h("table", {},
    part("thead",
      h("h1", {}, t("sheetTitle")),
      h("div", { className: "facts" }, record.details?.name && fact("patientName", personName(record.details.name)),
        record.details?.birth_date && fact("birthDate", plainDay(record.details.birth_date)),
        fact("examId", edit.exam_id), fact("patient", record.patient),
        record.exam_date ? fact("examDate", plainDay(record.exam_date)) : fact("received", day(record.created_at)),
        fact("organ", term(edit.organ))),
      !isSigned && h("p", { className: "unsigned" }, t("sheetDraft"))),
    part("tbody", pictures, h("p", { className: "prose" }, edit.report),
      h("footer", {}, isSigned ? t("sheetSigned", signature) : t("sheetDraft")))));
}
