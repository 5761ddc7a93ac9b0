// Which screen is showing, the top bar, and the keyboard shortcuts.
import { get, may, server } from "./api.js";
import * as archive from "./archive.js";
import * as audit from "./audit.js";
import * as compare from "./compare.js";
import { $, ask, clearProblem, h, showProblem, toast } from "./dom.js";
import * as earlier from "./earlier.js";
import * as editor from "./editor.js";
import * as exam from "./exam.js";
import * as helping from "./helping.js";
import { intake, isDrafting } from "./intake.js";
import { switchLanguage, t, translatePage } from "./language.js";
import * as lesions from "./lesions.js";
import * as outbox from "./outbox.js";
import * as outlines from "./outlines.js";
import { personName, reportPresence } from "./patient.js";
import * as saving from "./saving.js";
import * as session from "./session.js";
import * as viewer from "./viewer.js";
import * as worklist from "./worklist.js";

const LISTS = { worklist: worklist.listing, archive: archive.listing, outbox: outbox.listing, helping, audit: audit.listing };
const REFRESH_EVERY_MS = 3000;
// A second click or key press that was meant for one patient's report must not sign the next one's.
const SIGNING_PAUSE_MS = 1000;
// The open exam's own images come first.
const PREPARE_AFTER_MS = 3000;

let screen;
let navigations = 0;
let movedOnTo = null;

// After a reload on another screen, the tab still knows which exam it had open.
const examAddress = () => (exam.lastOpen() ? `#case/${exam.lastOpen()}` : server.status?.worklist ? "#new" : "#");

function show(name) {
  screen = name;
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== name;
  document.body.classList.toggle("printable", name === "exam");
  $("to-exam").href = examAddress();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.id === `to-${name === "start" ? "exam" : name}` ? "page" : "false";
  }
  $(name).querySelector("#pick, form:not([hidden]) input:required, .list [type=search]")?.focus();
  LISTS[name]?.load();
  tellWhatIsOpen();
}

function tellWhatIsOpen() {
  if (screen !== "login") reportPresence(exam.record && (screen === "exam" || exam.isEdited()) ? exam.record.id : null);
}

function showExam() {
  if (!exam.record) exam.close();
  history.replaceState(null, "", examAddress());
  show(exam.record ? "exam" : "start");
}

async function route() {
  const turn = ++navigations;
  const id = location.hash.match(/^#case\/(\w+)$/)?.[1];
  clearProblem();
  try {
    if (!server.status) await session.learnWho();
    server.features ??= await get("features");
    describeServer();
    const list = location.hash.slice(1) || (server.status.worklist && "worklist");
    if (!exam.record && exam.lastOpen() && Object.hasOwn(LISTS, list)) await reopen();
    if (turn !== navigations) return;
    if (Object.hasOwn(LISTS, list)) return show(list);
    if (id && id === exam.record?.id) {
      showExam();
      return await saving.catchUp();
    }
    if (id) {
      const opened = await get(`cases/${id}`);
      if (turn !== navigations) return;
      if (await saving.mayLeave({ evenUnedited: true })) (exam.close(), exam.open(opened));
    }
    showExam();
    if (exam.record?.received) setTimeout(() => turn === navigations && worklist.prepareAfter(id), PREPARE_AFTER_MS);
    if (id && id === movedOnTo) {
      movedOnTo = null;
      editor.focus();
      $("sign").disabled = true;
      setTimeout(() => ($("sign").disabled = false), SIGNING_PAUSE_MS);
    }
  } catch (error) {
    if (error.code === "not_found") showExam();
    showProblem(error, error.code !== "not_found" && route);
  }
}

async function reopen() {
  try {
    exam.open(await get(`cases/${exam.lastOpen()}`));
  } catch (error) {
    if (error.code !== "not_found") throw error;
    exam.close();
  }
}

function describeServer() {
  if (!server.status) return;
  const { model, limits } = server.status;
  $("model").textContent = t("model", { id: model.id.slice(0, 8) });
  $("limits").textContent = t("limits", { images: limits.images, size: limits.upload_bytes / 2 ** 20 });
  $("to-worklist").hidden = !server.status.worklist;
  $("to-outbox").hidden = !server.status.worklist && !server.status.destinations.length;
  $("to-audit").hidden = $("export").hidden = !may("admin");
  session.render();
}

async function nextExam() {
  const [{ id }, turn] = [exam.record, navigations];
  const next = await worklist.nextAfter(id);
  if (turn !== navigations || exam.record?.id !== id || !exam.isSigned()) return;
  location.hash = next ? `#case/${next.id}` : "#worklist";
  movedOnTo = next?.id;
}

async function newExam() {
  if (!server.status || !(await saving.mayLeave())) return;
  exam.close();
  clearProblem();
  showExam();
}

const SHORTCUTS = [
  ["Tab, Shift+Tab", "keyBlank"],
  ["Alt+Enter", "restIsNormal"],
  ["Alt+L", "keyList"],
  ["1–9, Enter", "keyChoose"],
  ["Ctrl+S", "save"],
  ["Ctrl+Enter", "sign"],
  ["Alt+C", "copy"],
  ["Ctrl+P", "print"],
  ["Alt+N", "newExam"],
  ["Alt+W", "worklist"],
  ["Alt+A", "archive"],
  ["Alt+K", "keySearch"],
  ["Alt+PgUp, Alt+PgDn", "keyImage"],
  ["+, −, 0", "keyZoom"],
  ["←, →, Space", "keyLoop"],
  ["Alt+B, Alt+H", "keyBoxes"],
  ["←↑↓→, Shift+←↑↓→, Del", "keyBox"],
  ["Alt+U", "keyEstimate"],
];

function shortcut(event) {
  const onExam = screen === "exam";
  // Ctrl and Alt together are AltGr, which types letters.
  if (event.altKey && !event.ctrlKey) {
    return {
      KeyN: onExam && exam.isSigned() ? () => $("next").click() : newExam,
      KeyW: server.status?.worklist && (() => (location.hash = "#worklist")),
      KeyA: () => (location.hash = "#archive"),
      KeyK: () => $(screen).querySelector("[type=search]")?.focus(),
      KeyC: onExam && (() => $("copy").click()),
      KeyB: onExam && outlines.addInTheMiddle,
      KeyH: onExam && outlines.toggleHidden,
      KeyL: onExam && (() => lesions.focusNext()),
      Enter: onExam && lesions.acceptNormal,
      KeyU: onExam && (() => $("estimate")?.click()),
      PageUp: onExam && (() => viewer.step(-1)),
      PageDown: onExam && (() => viewer.step(1)),
    }[event.code];
  }
  if (onExam && !event.altKey && (event.ctrlKey || event.metaKey)) {
    return { s: () => saving.save(), enter: saving.sign, p: saving.print }[event.key.toLowerCase()];
  }
}

document.addEventListener("keydown", (event) => {
  const action = !event.isComposing && shortcut(event);
  if (!action) return;
  event.preventDefault();
  if (event.repeat && event.key === "Enter") return;
  if (!isDrafting() && !document.querySelector("dialog")) action();
});

$("new-exam").onclick = newExam;
$("next").onclick = () => (exam.record.received ? nextExam().catch(showProblem) : newExam());
$("delete").onclick = async () => {
  const list = exam.record.received ? "#worklist" : exam.record.version && "#archive";
  if (!(await saving.remove())) return;
  if (list) location.replace(list);
  else showExam();
};
$("help").onclick = () => ask(t("keys"), h("div", { className: "keys" },
  SHORTCUTS.flatMap(([keys, what]) => [h("kbd", {}, keys), h("span", {}, t(what))])));
$("language").onclick = () => {
  switchLanguage();
  clearProblem();
  describeServer();
  if (exam.record) (exam.render(), compare.render(), earlier.render());
  LISTS[screen]?.load();
};
window.addEventListener("beforeunload", (event) => exam.isEdited() && event.preventDefault());
window.addEventListener("hashchange", route);
server.onLoginNeeded = (code) => screen === "login" || (session.askFor(code), show("login"));
session.events.onLoggedIn = route;
saving.events.onFirstSigned = () => {
  if (!exam.record.received) return;
  toast(t("signedFor", { name: personName(exam.record.details.name) }));
  $("next").click();
};
setInterval(() => {
  tellWhatIsOpen();
  if (["worklist", "outbox"].includes(screen) && !document.hidden) LISTS[screen].load({ isRefresh: true });
}, REFRESH_EVERY_MS);
intake.onDrafted = showExam;
saving.events.onGone = () => screen === "exam" && showExam();

translatePage();
route();
