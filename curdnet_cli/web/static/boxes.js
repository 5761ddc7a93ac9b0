// Lesion boxes: drawn on the image, listed under it, and changed by mouse or keyboard.
// A box is {image, frame, box: [left, top, right, bottom], lesion}, as the server saves it.
import { $, h } from "./dom.js";
import { percent, sizeText, t, term } from "./language.js";
import { ARROWS } from "./stage.js";
import { framesOf, goTo, pause, stage, view } from "./viewer.js";

const SMALLEST = 4;
const CORNERS = { nw: [0, 1], ne: [2, 1], sw: [0, 3], se: [2, 3] };

export const events = { onChange: () => {} };

let boxes = [];
let lesions = [];
let names = [];
let locked = false;
let cited = [];

const ofLesion = ({ image_number: image, frame, box }, lesion) => ({ image, frame, box: [...box], lesion });
export const draftBoxes = (draft) => (draft.lesions ?? []).map(ofLesion);
export const current = () => structuredClone(boxes);
export const isRejected = (lesion) => !boxes.some((one) => one.lesion === lesion);
export const isAsDrafted = (lesion) =>
  boxes.some((one) => one.lesion === lesion && String(one.box) === String(lesions[lesion].box));

export function load(record, shown) {
  [boxes, lesions, names, cited] = [structuredClone(shown), record.draft.lesions ?? [], record.images, []];
  setHidden(false);
  setDrawing(false);
}

// The reader's changes to the boxes of `old`, on a new draft of mostly the same images.
export function carriedOver(old, drafted, removed) {
  const free = [...drafted.images];
  const numbers = old.images.map((name, number) => {
    const found = number === removed ? -1 : free.indexOf(name);
    if (found >= 0) free[found] = null;
    return found;
  });
  const key = ({ image, frame, box }) => String([image, frame, box]);
  const moved = (one) => ({ ...one, image: numbers[one.image] });
  const [before, now] = [draftBoxes(old.draft).map(moved).map(key), draftBoxes(drafted.draft)];
  const kept = boxes.map(moved).filter((one) => one.image >= 0).flatMap((one) => {
    const lesion = now.find((other) => key(other) === before[one.lesion])?.lesion ?? null;
    return lesion === null && isAsDrafted(one.lesion ?? -1) ? [] : [{ ...one, lesion }];
  });
  return sorted([...kept, ...now.filter((one) => !before.includes(key(one)))]);
}

const sorted = (list) => list.toSorted((a, b) => (a.lesion ?? 1e9) - (b.lesion ?? 1e9));
const numberOf = (one) =>
  one.lesion === null ? lesions.length + boxes.filter((b) => b.lesion === null).indexOf(one) + 1 : one.lesion + 1;
const isShown = (one) => one.image === view.shown?.image && one.frame === view.shown.frame;
const size = () => [stage.image.naturalWidth, stage.image.naturalHeight];

export function render(isLocked = locked) {
  locked = isLocked;
  const rejected = lesions.map(ofLesion).filter(({ lesion }) => isRejected(lesion));
  const rows = sorted([...boxes, ...rejected]).map(row);
  $("lesions").replaceChildren(...(rows.length ? rows : [h("p", { className: "quiet" }, t("noBoxes"))]));
  $("add-box").hidden = locked;
  $("hide-boxes").hidden = !boxes.length;
  [...$("thumbs").children].forEach((thumb, image) =>
    thumb.classList.toggle("boxed", boxes.some((one) => one.image === image)));
  draw();
}

function row(one) {
  const [lesion, isKept] = [lesions[one.lesion], boxes.includes(one)];
  const facts = [
    lesion ? percent(lesion.probability) : t("drawnBox"),
    lesion?.side && term(lesion.side),
    lesion?.size_mm && sizeText(lesion.size_mm),
    !lesion?.size_mm && lesion?.estimate_mm && isAsDrafted(one.lesion) && t("about", { size: sizeText(lesion.estimate_mm) }),
    names[one.image],
    framesOf(one.image) > 1 && t("frameNumber", { number: one.frame + 1 }),
  ];
  const change = () => (isKept ? reject(one) : add(one));
  return h("div", { className: isKept ? "bar lesion" : "bar lesion rejected" },
    h("button", { className: "plain grow clip", onclick: () => reveal(one) },
      h("strong", {}, t("boxNumber", { number: numberOf(one) })), ` ${facts.filter(Boolean).join(" · ")}`),
    !isKept && h("span", { className: "tag" }, t("rejected")),
    !locked && h("button", { className: "plain", onclick: change }, t(isKept ? "reject" : "restoreBox")));
}

function draw() {
  $("boxes").replaceChildren(...boxes.filter(isShown).map((one) => {
    const lesion = lesions[one.lesion];
    const label = [numberOf(one), lesion && percent(lesion.probability)].filter(Boolean).join(" · ");
    const element = h("div", { className: "box", tabIndex: 0, role: "group", one },
      h("span", {}, label), locked ? [] : Object.keys(CORNERS).map((className) => h("i", { className })));
    element.ariaLabel = t(locked ? "boxNumber" : "boxHow", { number: numberOf(one) });
    if (!locked) {
      element.onpointerdown = (event) => drag(event, element, CORNERS[event.target.className]);
      element.onkeydown = (event) => press(event, element);
    }
    place(element);
    return element;
  }));
  cite(cited);
}

// Lights up the boxes that the sentence under the pointer rests on.
export function cite(indices) {
  cited = indices;
  for (const element of $("boxes").children) element.classList.toggle("cited", cited.includes(element.one.lesion));
}

function place(element) {
  const [[left, top, right, bottom], [width, height]] = [element.one.box, size()];
  element.style.inset = [top / height, 1 - right / width, 1 - bottom / height, left / width]
    .map((part) => `${100 * part}%`).join(" ");
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, Math.round(value)));

// Moves a whole box, or just one of its corners, and keeps it on the image.
function shifted(box, [right, down], corner) {
  const [limits, steps, next] = [size(), [right, down], [...box]];
  for (const axis of [0, 1]) {
    const [low, high, limit] = [box[axis], box[axis + 2], limits[axis]];
    if (corner) {
      const fixed = corner[axis] === axis ? high : low;
      const moved = clamp(box[corner[axis]] + steps[axis], 0, limit);
      next[axis] = clamp(Math.min(fixed, moved), 0, limit - SMALLEST);
      next[axis + 2] = Math.max(fixed, moved, next[axis] + SMALLEST);
    } else {
      next[axis] = clamp(low + steps[axis], 0, limit - (high - low));
      next[axis + 2] = next[axis] + high - low;
    }
  }
  return next;
}

function pixelAt({ clientX, clientY }) {
  const [area, [width, height]] = [stage.picture.getBoundingClientRect(), size()];
  return [((clientX - area.left) / area.width) * width, ((clientY - area.top) / area.height) * height];
}

function drag(event, element, corner) {
  event.stopPropagation();
  event.preventDefault();
  pause();
  element.focus({ preventScroll: true });
  const [start, box] = [pixelAt(event), element.one.box];
  element.setPointerCapture(event.pointerId);
  element.onpointermove = (moved) => {
    element.one.box = shifted(box, pixelAt(moved).map((at, axis) => at - start[axis]), corner);
    place(element);
  };
  element.onlostpointercapture = () => {
    element.onpointermove = null;
    changed(element.one);
  };
}

function press(event, element) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const move = ARROWS[event.key]?.map((way) => way * Math.ceil(Math.max(...size()) / 150));
  if (move) {
    element.one.box = shifted(element.one.box, move, event.shiftKey && CORNERS.se);
    changed(element.one);
  } else if (event.key === "Delete" || event.key === "Backspace") reject(element.one);
  else return;
  event.preventDefault();
  event.stopPropagation();
}

const elementOf = (one) => [...$("boxes").children].find((element) => element.one === one);

function changed(focused) {
  render();
  events.onChange();
  (elementOf(focused) ?? $("stage")).focus({ preventScroll: true });
}

function reject(one) {
  boxes = boxes.filter((other) => other !== one);
  changed();
}

function add(one) {
  boxes = sorted([...boxes, one]);
  changed();
  return reveal(one);
}

async function reveal(one) {
  setHidden(false);
  await goTo(one);
  elementOf(one)?.focus({ preventScroll: true });
}

function setHidden(hidden) {
  $("boxes").hidden = hidden;
  $("hide-boxes").ariaPressed = String(hidden);
}
export const toggleHidden = () => setHidden(!$("boxes").hidden);

function setDrawing(drawing) {
  $("stage").classList.toggle("drawing", drawing);
  $("add-box").ariaPressed = String(drawing);
}

// With no pointer to draw with, a new box starts in the middle of the image.
export function addInTheMiddle() {
  if (locked || !view.shown) return;
  const [width, height] = size();
  add({ ...view.shown, box: [0.4 * width, 0.4 * height, 0.6 * width, 0.6 * height].map(Math.round), lesion: null });
}

$("stage").addEventListener("pointerdown", (event) => {
  if (locked || !view.shown || !$("stage").classList.contains("drawing")) return;
  setDrawing(false);
  const [left, top] = pixelAt(event).map((at, axis) => clamp(at, 0, size()[axis] - SMALLEST));
  const one = { ...view.shown, box: [left, top, left + SMALLEST, top + SMALLEST], lesion: null };
  boxes.push(one);
  draw();
  drag(event, elementOf(one), CORNERS.se);
}, { capture: true });
document.addEventListener("keydown", (event) => event.key === "Escape" && setDrawing(false));
$("add-box").onclick = (event) => {
  if (!event.detail) return addInTheMiddle();
  pause();
  setHidden(false);
  setDrawing($("add-box").ariaPressed !== "true");
};
$("hide-boxes").onclick = toggleHidden;
view.onShown = draw;
