// A table that the server gives a page at a time, with its count and the buttons that turn pages.
import { emptyState, h } from "./dom.js";
import { explain, t } from "./language.js";

export const cell = (content, className = "") => h("td", { className }, content);
export const tag = (text, kind = "") => h("span", { className: `tag ${kind}` }, text);
export const table = (columns, rows) => h("table", {},
  h("thead", {}, h("tr", {}, columns.map((key) => h("th", {}, t(key))))), h("tbody", {}, rows));
export const caseLink = (id, text) => h("a", { href: `#case/${id}` }, text);
export const caseRow = (id, ...cells) => h("tr", { className: "openable", onclick: () => (location.hash = `#case/${id}`) }, cells);

// A row of buttons of which one is pressed. Gives a function that tells which.
export function segments(element, onChange) {
  let chosen = element.firstElementChild.value;
  const render = () => [...element.children].forEach((button) => (button.ariaPressed = String(button.value === chosen)));
  for (const button of element.children) button.onclick = () => ((chosen = button.value), render(), onChange());
  render();
  return () => chosen;
}

export class Listing {
  #offset = 0;
  #asked = 0;
  #shown = "";
  #rows = h("div", { className: "panel scroll" });
  #footer = h("div", { className: "bar" });

  // `fetch({limit, offset})` gives {total, results}, `draw(results)` their table, and `empty()` a text.
  constructor(parent, { fetch, draw, empty, size = 25 }) {
    Object.assign(this, { fetch, draw, empty, size });
    parent.append(this.#rows, this.#footer);
  }

  restart() {
    this.#offset = 0;
    return this.load();
  }

  // A refresh leaves the screen alone unless something has changed.
  async load({ isRefresh = false } = {}) {
    const [turn, offset] = [++this.#asked, this.#offset];
    if (!this.#rows.firstChild) this.#rows.append(emptyState(t("loading")));
    const { total = 0, results = [], error } = await this.fetch({ limit: this.size, offset }).catch((error) => ({ error }));
    if (turn !== this.#asked) return;
    if (!error && offset && !results.length) return this.restart();
    const state = JSON.stringify([total, results, error]);
    if (isRefresh && state === this.#shown) return;
    this.#shown = state;

    const focused = this.#rows.contains(document.activeElement) && document.activeElement.getAttribute("href");
    const problem = error && emptyState(explain(error)[0], () => this.load());
    this.#rows.replaceChildren(problem || (results.length ? this.draw(results) : emptyState(this.empty())));
    if (focused) this.#rows.querySelector(`[href="${focused}"]`)?.focus();
    if (!isRefresh) this.#rows.scrollTop = 0;
    const turner = (key, to) => h("button", {
      hidden: total <= this.size,
      disabled: to < 0 || to >= total,
      onclick: () => ((this.#offset = to), this.load()),
    }, t(key));
    const range = total > 0 && t("range", { first: offset + 1, last: offset + results.length, total });
    this.#footer.replaceChildren(h("span", { className: "quiet grow" }, range),
      turner("previousPage", offset - this.size), turner("nextPage", offset + this.size));
  }
}
