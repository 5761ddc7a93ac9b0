// The panel in which the reader goes through the list: candidates, lesions, and the other findings.
import { server } from "./api.js";
import { showLike } from "./compare.js";
import { chips, events as controlEvents, menu, redraw, sizeField } from "./controls.js";
import { diagram } from "./diagram.js";
import { $, h } from "./dom.js";
import * as editor from "./editor.js";
import { lesionFacts, percent, positionName, sizeText, t, term } from "./language.js";
import * as list from "./list.js";
import { reveal } from "./outlines.js";
import { framesOf, imageNumber } from "./viewer.js";

const FOCI = "echogenic_foci";

let earlier = []; // the patient's earlier lesions that can be linked
let isPressed = false;
let isMeasuring = false;

export const offerEarlier = (lesions) => ((earlier = lesions), list.current && render());

const features = () => server.features.organs[list.current.organ] ?? server.features.organs.other;
const isOffered = (name) => name in features().descriptors;
const isGuess = ({ sources, descriptors }, name) =>
  Boolean(descriptors[name]) && sources[name]?.detail === descriptors[name] && sources[name].kind !== "clinician";
const isBreast = () => list.current.organ === "mammary";
const plain = (text, onclick, more) => !editor.isLocked() && h("button", { className: "plain", onclick, ...more }, text);

// Every control that wants an answer, in order, and whether it still does.
function stops() {
  const { candidates, lesion_list: lesions, choices, category } = list.current;
  const ofLesion = (lesion) => {
    const has = (blank) => editor.written(`lesion:${lesion.number}`)?.text.includes(blank) ?? true;
    const described = Object.keys(features().descriptors).map((name) => [name,
      features().needed.includes(name) && !list.scores[lesion.number] && (!lesion.descriptors[name] || isGuess(lesion, name))]);
    return [["side", !lesion.side && has("_Side_")], ["position", !lesion.position && isBreast() && has("_Loc")],
      ["size", !lesion.size_mm], ...described, ["category", isBreast() && !lesion.category], ["earlier", false]]
      .map(([name, isOpen]) => ({ id: `${name}-${lesion.number}`, isOpen, lesion }));
  };
  return [
    ...lesions.flatMap(ofLesion),
    ...candidates.map((lesion) => ({ id: `candidate-${lesion.number}`, isOpen: true, lesion })),
    ...choices.map(({ name, answer }) => ({ id: `choice-${name}`, isOpen: !answer })),
    { id: "category", isOpen: isBreast() && !lesions.length && !category },
  ];
}

const isOpen = (id) => stops().some((stop) => stop.id === id && stop.isOpen);

// Goes to the first open control after `id`, or else to the report.
export function focusNext(id) {
  const all = stops();
  const next = all.slice(all.findIndex((stop) => stop.id === id) + 1).find((stop) => stop.isOpen);
  if (!next || editor.isLocked()) return id || !$("lesions").querySelector("[tabindex='0']") ? editor.focus() : $("lesions").querySelector("[tabindex='0']").focus();
  if (next.lesion && next.lesion.number !== list.selected) reveal(next.lesion);
  $(next.id).focus();
}

// Goes to a lesion's first open control, and tells whether it has one.
function focusFirst(lesion) {
  const all = stops();
  const first = all.findIndex((stop) => stop.isOpen && (!lesion || stop.lesion === lesion));
  if (first >= 0) focusNext(all[first - 1]?.id);
  return first >= 0;
}

function descriptor(lesion, name) {
  const [value, guessed, id] = [lesion.descriptors[name], isGuess(lesion, name), `${name}-${lesion.number}`];
  const values = lesion.choices[name] ?? features().descriptors[name];
  const chosen = value?.split("+") ?? [];
  const meant = chosen.flatMap((one) => (values.includes(one) ? one : server.features.coarse[`${name}: ${one}`]));
  const isSure = !guessed && chosen.every((one) => values.includes(one));
  const give = (own) => list.set(lesion.number, { [name]: own || null });
  const pick = (own, isAdded) => {
    if (!isAdded || !isSure) return give(own);
    if (chosen.includes(own)) return give(chosen.filter((one) => one !== own).join("+"));
    give(name === FOCI && own !== "none" ? [...chosen.filter((one) => one !== "none"), own].join("+") : own);
  };
  const options = values.map((own) => ({
    text: t(`value.${own}`), pick: (isAdded) => pick(own, isAdded), isOn: isSure && meant.includes(own), isGuess: !isSure && meant.includes(own),
  }));
  const onEnter = () => (isSure && value) || give(values.find((own) => meant.includes(own)) ?? values[0]);
  return chips(id, t(`feature.${name}`), options, { onEnter, isOpen: isOpen(id) });
}

// Chips of which one at most is chosen.
const oneOf = (id, label, values, text, value, give, onEnter) => chips(id, label,
  values.map((own) => ({ text: text(own), isOn: own === value, pick: () => give(own) })),
  { isOpen: isOpen(id), onEnter });

function body(lesion) {
  const { number } = lesion;
  const setting = (name) => (value) => list.set(number, { [name]: value });
  const estimate = !lesion.size_mm && lesion.views.find((view) => view.estimate_mm)?.estimate_mm;
  const { positions, descriptors } = features();
  const linked = earlier.find(({ link }) => link.case === lesion.earlier?.case && link.number === lesion.earlier.number);
  const score = list.scores[number];
  return [
    list.current.organ !== "liver" && oneOf(`side-${number}`, t("side"), ["right", "left"], term, lesion.side, setting("side")),
    positions.length > 0 && menu(`position-${number}`, t("position"), [["", "–"], ...positions.map((one) => [one, positionName(one)])], lesion.position, setting("position")),
    sizeField(`size-${number}`, t("size"), lesion.size_mm, setting("size_mm"),
      estimate && plain(t("about", { size: sizeText(estimate) }), () => setting("size_mm")(estimate), { id: "estimate", title: `${t("keyEstimate")} (Alt+U)` })),
    ...Object.keys(descriptors).map((name) => descriptor(lesion, name)),
    isBreast() && oneOf(`category-${number}`, "BI-RADS", server.features.birads.filter((one) => one !== "1"), String, lesion.category, setting("category")),
    oneOf(`earlier-${number}`, t("sameAs"), earlier, ({ link, listed }) => `${link.date} · ${link.number} · ${lesionFacts({ ...listed, category: null })}`,
      linked, (one) => setting("earlier")(one === linked ? null : one.link)),
    isOffered(FOCI) && h("p", { className: score ? "score scored" : "score", role: "status" }, score ? scoreText(score) : !editor.isLocked() && t("tirads.incomplete")),
    h("div", { className: "views" }, lesion.views.map((view, index) => h("span", { className: "tag" },
      h("button", { className: "plain clip", onclick: () => reveal(lesion, view) }, viewName(view)),
      lesion.views.length > 1 && plain(t("split"), () => list.change(() => {}, { split: [number, index] }), { title: t("splitHow") }))),
    findLike(lesion),
    list.current.lesion_list.filter((other) => other !== lesion).map((other) =>
      plain(t("mergeWith", { number: other.number }), () => list.change(() => {}, { merge: [number, other.number] })))),
  ];
}

function findLike({ number, views: [view] }) {
  const onclick = () => showLike({ number, image: imageNumber(view.image), frame: view.frame, box: view.box, organ: list.current.organ });
  return view && h("button", { className: "plain", onclick }, t("findLike"));
}

const viewName = ({ image, frame }) => (framesOf(imageNumber(image)) > 1 ? `${image} · ${t("frameNumber", { number: frame + 1 })}` : image);
const scoreText = ({ scale, level, points, size_reaches: reaches }) =>
  [`${scale}${t("colon")}${t("tirads.result", { level: level.name, points })}`, reaches && t(`tirads.reaches_${reaches}`)].filter(Boolean).join(" · ");

const heading = (lesion, title, facts, ...buttons) => h("div", { className: "bar" },
  h("button", { id: `lesion-${lesion.number}`, className: "plain grow clip title", onclick: () => reveal(lesion) }, h("strong", {}, title), ` ${facts}`), ...buttons);

function card(lesion) {
  const [{ number }, isSelected] = [lesion, lesion.number === list.selected];
  const open = editor.isLocked() ? 0 : stops().filter((stop) => stop.lesion === lesion && stop.isOpen).length;
  return h("div", { className: isSelected ? "lesion selected" : "lesion" },
    heading(lesion, t("lesionNumber", { number }), lesionFacts(lesion),
      open > 0 && !isSelected && h("span", { className: "tag draft" }, t("toChoose", { count: open })), plain(t("reject"), () => list.reject(number))),
    isSelected && body(lesion));
}

function candidate(lesion) {
  const { number, views: [view] } = lesion;
  const options = [{ text: t("accept"), pick: () => list.accept(number) }, { text: t("reject"), pick: () => list.reject(number) }];
  return h("div", { className: "lesion candidate" },
    heading(lesion, t("candidateNumber", { number }), view ? `${percent(view.probability)} · ${viewName(view)}` : "", findLike(lesion)),
    chips(`candidate-${number}`, t("isItALesion"), options, { isOpen: true, onFocus: ({ target }) => target.isRefocused || reveal(lesion) }));
}

const restorable = (lesion) => h("div", { className: "bar lesion rejected" },
  h("s", { className: "grow clip quiet" }, `${t("lesionNumber", { number: lesion.number })} ${lesionFacts(lesion)}`),
  plain(t("restoreLesion"), () => list.restore(lesion)));

function others() {
  const { choices, lesion_list: lesions, category, measurements, scale } = list.current;
  const choice = ({ name, options, answer }) => oneOf(`choice-${name}`, term(name), options, (one) => t(`answer.${one}`), answer,
    (value) => list.answer(name, value), () => answer || list.answer(name, options[0]));
  const measured = (name) => sizeField(`measured-${name}`, t(`measured.${name}`), measurements[name], (size) =>
    list.change((exam) => (size ? (exam.measurements[name] = size) : delete exam.measurements[name])));
  const setting = (name) => (value) => list.change((exam) => (exam[name] = value));
  const sizes = features().measurements.filter((name) => isMeasuring || measurements[name]);
  return [
    isOffered(FOCI) && lesions.length > 0 && oneOf("scale", t("scale"), ["acr", "c_tirads"], (one) => t(`scale.${one}`), scale, setting("scale")),
    choices.length > 0 && h("div", { className: "bar section" }, h("h2", { className: "grow" }, t("otherFindings")),
      list.likelyNormal().length > 0 && plain(t("restIsNormal"), acceptNormal, { id: "accept-normal", title: "Alt+Enter", className: "" })),
    ...choices.map(choice),
    isBreast() && !lesions.length && oneOf("category", "BI-RADS", ["1", "2", "0"], String, category, setting("category")),
    ...sizes.map(measured),
    sizes.length < features().measurements.length && plain(t("measureOrgan"), () => ((isMeasuring = true), render()), { className: "plain more" }),
  ];
}

export function render() {
  // A control that is replaced between a press and its release would lose the click.
  if (isPressed) return;
  const { lesion_list: lesions, candidates } = list.current;
  const isPlaceable = !editor.isLocked() && lesions.some(({ number }) => number === list.selected);
  $("add-lesion").hidden = editor.isLocked();
  redraw($("lesions"), [
    lesions.length > 0 && diagram(list.current, list.selected, isPlaceable && ((place) => list.set(list.selected, place))),
    ...lesions.map(card), ...candidates.map(candidate),
    !list.all().length && h("p", { className: "quiet" }, t("noLesions")),
    ...(editor.isLocked() ? [] : list.rejected.map(restorable)), ...others(),
  ]);
}

// Whatever is still open, such as a breast's category, comes next.
export function acceptNormal() {
  if (list.likelyNormal().length) list.acceptNormal();
  if (stops().some((stop) => stop.isOpen)) focusNext();
  else editor.focus();
}

// Enter on a blank accepts a choice, or goes to the control that fills it.
editor.events.onEnter = (blank, key = "") => {
  const choice = list.current.choices.find(({ name }) => key === `choice:${name}`);
  if (choice && blank === "_Choice_") return (list.answer(choice.name, choice.options[0]), true);
  return Boolean(key) && focusFirst(list.numbered(list.current, Number(key.split(":")[1])));
};
controlEvents.onDone = (id) => {
  const isAnswered = id.startsWith("candidate-") && !$(id);
  if (!isAnswered) focusNext(id);
  else if (!focusFirst(list.numbered(list.current, Number(id.split("-")[1]))) && !focusFirst()) editor.focus();
};
$("add-lesion").onclick = () => (list.add(), focusFirst(list.numbered(list.current, list.selected)));
$("lesions").addEventListener("pointerdown", ({ target }) => (isPressed = !target.matches("select, option")));
for (const kind of ["pointerup", "pointercancel"]) {
  window.addEventListener(kind, () => isPressed && ((isPressed = false), setTimeout(render)));
}
