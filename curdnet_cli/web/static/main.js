// Which screen is showing, the top bar, and the keyboard shortcuts.
import { call, get, server } from "./api.js";
import * as archive from "./archive.js";
import * as boxes from "./boxes.js";
import * as compare from "./compare.js";
import { $, ask, clearProblem, h, showProblem } from "./dom.js";
import * as exam from "./exam.js";
import { intake, isDrafting } from "./intake.js";
import { switchLanguage, t, translatePage } from "./language.js";
import * as saving from "./saving.js";
import * as viewer from "./viewer.js";

let screen;
let navigations = 0;

// After a reload on another screen, the tab still knows which exam it had open.
const examAddress = () => (exam.lastOpen() ? `#case/${exam.lastOpen()}` : "#");

function show(name) {
  screen = name;
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== name;
  document.body.classList.toggle("printable", name === "exam");
  $("to-exam").href = examAddress();
  $("to-exam").ariaCurrent = name === "exam" || name === "start" ? "page" : "false";
  $("to-archive").ariaCurrent = name === "archive" ? "page" : "false";
  $({ start: "pick", login: "token", archive: "archive-search" }[name])?.focus();
  if (name === "archive") archive.load();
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
    server.status ??= await get("status");
    describeServer();
    if (!exam.record && exam.lastOpen() && location.hash === "#archive") await reopen();
    if (turn !== navigations) return;
    if (location.hash === "#archive") return show("archive");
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
  } catch (error) {
    if (error.code === "token_needed") return;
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
}

async function newExam() {
  if (!server.status || !(await saving.mayLeave())) return;
  exam.close();
  clearProblem();
  showExam();
}

const SHORTCUTS = [
  ["Tab, Shift+Tab", "keyBlank"],
  ["Ctrl+S", "save"],
  ["Ctrl+Enter", "sign"],
  ["Alt+C", "copy"],
  ["Ctrl+P", "print"],
  ["Alt+N", "newExam"],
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
      KeyN: newExam,
      KeyA: () => (location.hash = "#archive"),
      KeyK: () => $(onExam ? "past-search" : "archive-search").focus(),
      KeyC: onExam && (() => $("copy").click()),
      KeyB: onExam && boxes.addInTheMiddle,
      KeyH: onExam && boxes.toggleHidden,
      KeyU: onExam && !$("estimate").hidden && (() => $("estimate").click()),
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
  if (!isDrafting() && !document.querySelector("dialog")) action();
});

$("new-exam").onclick = $("next").onclick = newExam;
$("delete").onclick = async () => {
  const wasSaved = exam.record.version > 0;
  if (!(await saving.remove())) return;
  if (wasSaved) location.replace("#archive");
  else showExam();
};
$("help").onclick = () => ask(t("keys"), h("div", { className: "keys" },
  SHORTCUTS.flatMap(([keys, what]) => [h("kbd", {}, keys), h("span", {}, t(what))])));
$("language").onclick = () => {
  switchLanguage();
  clearProblem();
  describeServer();
  if (exam.record) (exam.render(), compare.render());
  if (screen === "archive") archive.load();
};
$("login-form").onsubmit = (event) => {
  event.preventDefault();
  call("POST", "session", { token: $("token").value.trim() })
    .then(() => (($("token").value = ""), route()), showProblem);
};
window.addEventListener("beforeunload", (event) => exam.isEdited() && event.preventDefault());
window.addEventListener("hashchange", route);
server.onTokenNeeded = () => show("login");
intake.onDrafted = showExam;
saving.events.onGone = () => screen === "exam" && showExam();

translatePage();
route();
