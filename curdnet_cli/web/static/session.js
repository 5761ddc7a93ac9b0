// Logging in and out, and changing one's password.
import { call, get, server } from "./api.js";
import { $, ask, field, h, showProblem, toast } from "./dom.js";
import * as exam from "./exam.js";
import { t } from "./language.js";
import { reportPresence } from "./patient.js";
import { mayLeave } from "./saving.js";

export const events = { onLoggedIn: () => {} };

export function askFor(code) {
  const byToken = code === "token_needed";
  [$("login-form").hidden, $("account-form").hidden] = [!byToken, byToken];
  for (const dialog of document.querySelectorAll("dialog")) dialog.close("");
}

// One person's unsaved text never comes up for the next one at the same tab.
export async function learnWho() {
  server.account = null;
  const status = await get("status");
  const before = sessionStorage.getItem("account");
  if (before && before !== status.person.name) (exam.close(), sessionStorage.clear());
  if (status.person.full_name) sessionStorage.setItem("account", (server.account = status.person.name));
  server.status = status;
}

export function render() {
  const { full_name: name, via } = server.status.person;
  $("person").hidden = !name;
  $("person").textContent = name;
  $("person").disabled = via !== "password";
  $("log-out").hidden = !["password", "token"].includes(via);
}

function logInWith(credentials, secret) {
  return (event) => {
    event.preventDefault();
    call("POST", "session", credentials()).then(learnWho).then(events.onLoggedIn, showProblem);
    secret.value = "";
  };
}

async function logOut() {
  if (!(await mayLeave())) return;
  await reportPresence(null);
  await call("DELETE", "session");
  exam.close();
  sessionStorage.clear();
  location.replace(location.pathname);
}

async function changePassword() {
  const [old, chosen, again] = ["current-password", "new-password", "new-password"]
    .map((autocomplete) => h("input", { type: "password", required: true, autocomplete }));
  chosen.oninput = again.oninput = () => again.setCustomValidity(again.value === chosen.value ? "" : t("passwordsDiffer"));
  const body = [field("password", old), field("newPassword", chosen), field("newPasswordAgain", again)];
  if (!(await ask(t("changePassword"), body, { changePassword: "primary" }))) return;
  await call("PUT", "password", { old: old.value, new: chosen.value });
  toast(t("passwordChanged"));
}

$("login-form").onsubmit = logInWith(() => ({ token: $("token").value.trim() }), $("token"));
$("account-form").onsubmit = logInWith(() => ({ name: $("account").value, password: $("password").value }), $("password"));
$("log-out").onclick = () => logOut().catch(showProblem);
$("person").onclick = () => changePassword().catch(showProblem);
