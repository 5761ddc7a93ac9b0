// The open exam: what the server has of it, what the reader has changed, and showing both.
import { call, get, server } from "./api.js";
import * as boxes from "./boxes.js";
import * as compare from "./compare.js";
import { $, ask, field, h, showProblem, toast } from "./dom.js";
import * as editor from "./editor.js";
import * as evidence from "./evidence.js";
import { t, term, when } from "./language.js";
import { dependsOnSide, settledSide } from "./sentences.js";
import * as sheet from "./sheet.js";
import * as tirads from "./tirads.js";
import * as viewer from "./viewer.js";

export const FIELDS = ["exam_id", "organ", "report", "boxes"];

export let record = null; // the case as the server last gave it
export let base = null; // the version that what is on screen was edited from
// `sent` holds saves that got no answer. While `unsure`, the server has not been heard from since.
export const saves = { sent: [], unsure: false };
export const events = { onLeft: () => {} };

let organ = "";
let amending = false;

export const fieldsOf = (version, draft = record.draft) => ({
  version: version.version,
  exam_id: version.exam_id,
  organ: version.organ,
  report: version.report.replace(/\r\n?/g, "\n"), // as a textarea has it
  boxes: version.boxes ?? boxes.draftBoxes(draft),
});
export const edit = () => ({
  exam_id: $("exam-id").value.trim() || base.exam_id,
  organ,
  report: editor.text(),
  boxes: boxes.current(),
});
export const differing = (one, other) => FIELDS.filter((key) => JSON.stringify(one[key]) !== JSON.stringify(other[key]));
export const isEdited = () => Boolean(record) && differing(edit(), base).length > 0;
export const isSigned = () => Boolean(record.signer) && !amending;
export const side = () =>
  (dependsOnSide(record.draft) && settledSide(editor.text(), record.draft)) || record.options.side;

// Edits are kept in the tab, so that they outlast a reload while the server is away.
export function keepEdits() {
  const kept = JSON.stringify({ base, edit: edit(), sent: saves.sent });
  if (isEdited() || saves.sent.length) sessionStorage.setItem(`edits ${record.id}`, kept);
  else sessionStorage.removeItem(`edits ${record.id}`);
}

export const lastOpen = () => sessionStorage.getItem("open");
export const markAsUploadedHere = ({ id }) => sessionStorage.setItem(`uploaded ${id}`, "yes");
const wasUploadedHere = ({ id }) => Boolean(sessionStorage.getItem(`uploaded ${id}`));

// Shows a case with `edits` to it. With none given, those that the tab has kept come back.
export function open(opened, edits) {
  const kept = edits ? null : JSON.parse(sessionStorage.getItem(`edits ${opened.id}`));
  const isAnother = opened.id !== record?.id;
  record = opened;
  base = kept?.base ?? fieldsOf(opened);
  Object.assign(saves, { sent: kept?.sent ?? [], unsure: false });
  const shown = { ...base, ...kept?.edit, ...edits };
  organ = shown.organ;
  $("exam-id").value = shown.exam_id;
  editor.load(shown.report, opened.draft);
  boxes.load(opened, shown.boxes);
  tirads.load(opened);
  amending = isEdited();
  if (isAnother) {
    $("signer").value = localStorage.getItem("signer") ?? "";
    $("patient-history").value = opened.options.history ?? "";
    sessionStorage.setItem("open", opened.id);
    compare.showFor(opened.id);
    loadFrames();
  }
  if (kept?.base) update(opened);
  keepEdits();
  render();
}

// Takes in the server's latest state of the open case, without losing an edit. Tells what it was:
// "mine" for a save of this tab's, "opened" for another's that is now on screen, "behind" for
// another's that the reader's edits lack, or "same".
export function update(latest) {
  if (latest.version < record.version) return "same";
  const before = JSON.stringify([record, saves.unsure]);
  record = latest;
  saves.unsure = false;
  const next = latest.versions[base.version];
  // The server may spell an organ in its own way.
  const mine = next && saves.sent.find((sent) =>
    sent.signer === next.signer && differing({ ...sent, organ: next.organ }, fieldsOf(next)).length === 0);
  if (mine) {
    if (organ === mine.organ) organ = next.organ;
    base = fieldsOf(next);
    toast(t(next.signer ? "signedDone" : "saved"));
  }
  if (next) ((saves.sent = []), (amending = isEdited()));
  const isBehind = latest.version > base.version;
  if (isBehind && !isEdited()) return (open(record, {}), "opened");
  keepEdits();
  if (JSON.stringify([record, saves.unsure]) !== before) render();
  return isBehind ? "behind" : mine ? "mine" : "same";
}

async function loadFrames() {
  const { id } = record;
  const show = (frames) => {
    viewer.showFrames(frames, boxes.current()[0]);
    sheet.loadPictures(frames, boxes.current());
    boxes.render();
  };
  show([]);
  try {
    const { results } = await get(`cases/${id}/frames`);
    if (record?.id === id) show(results);
  } catch (error) {
    if (record?.id === id) showProblem(error, loadFrames);
  }
}

// Lets go of a case. An upload of this tab's that was never saved leaves the server too.
export function release(closed) {
  // If this fails, the server removes the upload by itself in a few days.
  if (!closed.version && wasUploadedHere(closed)) call("DELETE", `cases/${closed.id}`, { version: 0 }).catch(() => {});
  for (const key of ["edits", "uploaded"]) sessionStorage.removeItem(`${key} ${closed.id}`);
}

export function close() {
  if (record) release(record);
  sessionStorage.removeItem("open");
  record = null;
  compare.forgetSeen();
  events.onLeft();
}

export function setAmending(value) {
  amending = value;
  render();
}

export function lock(locked) {
  $("text").readOnly = $("exam-id").readOnly = $("organ").disabled = locked;
  $("known").hidden = locked;
  boxes.render(locked);
}

export function render() {
  if (!record) return;
  const signed = isSigned();
  lock(signed);
  $("sign-form").hidden = signed;
  $("boxes-title").textContent = t(signed && !record.boxes && base.boxes.length ? "unconfirmedBoxes" : "boxes");
  $("signed-actions").hidden = !signed;
  $("image-actions").hidden = record.version > 0;
  $("remove-image").hidden = record.images.length < 2;
  $("delete").textContent = t(record.version ? "delete" : wasUploadedHere(record) ? "discard" : "close");
  $("patient-field").hidden = !record.patient;
  $("patient").value = record.patient ?? "";
  const organs = [...new Set([...server.status.model.organs, record.organ, organ])];
  $("organ").replaceChildren(...organs.map((name) => new Option(term(name), name)), new Option(t("otherOrgan"), ""));
  $("organ").value = organ;
  // Only a grounded draft takes the clinician's word, and only an unsaved one is drafted again.
  const takesWord = record.draft.decode === "grounded" && !record.version;
  $("history-field").hidden = $("language-field").hidden = !takesWord;
  $("side-field").hidden = !takesWord && !dependsOnSide(record.draft);
  $("known").hidden ||= $("side-field").hidden;
  $("patient-history").maxLength = server.status.limits.history_characters;
  const languages = [...new Set([server.status.model.language, "en", "zh"])];
  $("report-language").replaceChildren(...languages.map((name) => new Option(t(`language.${name}`), name)));
  $("report-language").value = record.draft.language;
  $("notices").replaceChildren(...caseNotices(), ...(signed ? [] : evidence.notices(record.draft)));
  evidence.render(record.draft);
  tirads.render(organ === "thyroid" && !signed);
  viewer.render();
  renderText();
}

function caseNotices() {
  const note = (className, ...parts) => h("p", { className: `note ${className}` }, parts);
  const standing = record.versions[record.signed_version - 1];
  const duplicates = isSigned() ? [] : record.duplicates;
  return [
    saves.unsure && note("error", t("unsure")),
    record.version > base.version && note("error", t("behind", { number: record.version })),
    standing && !isSigned() && note("", t("stands", { number: standing.version, name: standing.signer })),
    ...duplicates.slice(0, 2).map((other) => note("error", `${t(other.signed_version ? "alreadySigned" : "alreadySaved")} `,
      h("a", { href: `#case/${other.id}`, target: "_blank" }, other.exam_id))),
  ].filter(Boolean);
}

function renderText() {
  const signed = isSigned();
  const isSaved = record.version > 0 && !isEdited() && !record.signer;
  const isUnknown = saves.unsure && saves.sent.some((sent) => sent.signer);
  const parts = signed
    ? [h("span", {}, `${record.signer} · ${when(record.saved_at)}`)]
    : !saves.unsure && [h("span", { className: "grow" }, t("unsigned")),
      h("span", { className: "quiet" }, t(isSaved ? "isSaved" : "notSaved"))];
  const state = h("div", {}, h("strong", {}, t(signed ? "signed" : isUnknown ? "signatureUnknown" : "draft")), parts);
  // A screen reader says this line whenever it is replaced, so not on every key.
  if (state.textContent !== $("state").textContent) $("state").replaceChildren(...state.childNodes);
  $("state").classList.toggle("signed", signed);
  const chosen = side();
  for (const button of $("sides").children) button.ariaPressed = String(button.value === chosen);
  editor.render();
  compare.markDifferences();
  sheet.fill(record, edit(), signed);
}

// Resolves to whether the organ changed.
export async function chooseOrgan() {
  let chosen = $("organ").value;
  if (!chosen) {
    const input = h("input", { required: true, maxLength: 200 });
    if (await ask(t("organ"), field("organ", input), { use: "primary" })) chosen = input.value.trim();
  }
  organ = chosen || organ;
  keepEdits();
  render();
  return Boolean(chosen);
}

const edited = () => (keepEdits(), renderText());
for (const id of ["text", "exam-id"]) $(id).addEventListener("input", edited);
boxes.events.onChange = edited;
