// One picture, as large as fits, with zoom and panning.
const MAX_ZOOM = 12;
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Stage {
  constructor(element, { onZoom = () => {}, onArrow = () => {} } = {}) {
    Object.assign(this, { element, onZoom, onArrow, picture: element.querySelector(".picture") });
    element.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-120, Math.min(120, event.deltaY)) / 500), event);
    }, { passive: false });
    element.ondblclick = (event) => (this.scale > 1 ? this.fit() : this.zoom(2.5, event));
    element.onpointerdown = (event) => element.setPointerCapture(event.pointerId);
    element.onpointermove = (event) => {
      if (element.hasPointerCapture(event.pointerId)) this.pan(event.movementX, event.movementY);
    };
    element.onkeydown = (event) => this.press(event);
    this.fit();
  }

  get image() {
    return this.picture.querySelector("img");
  }

  // `image` has loaded. The picture takes its shape, so that boxes can be placed in percent.
  show(image) {
    this.picture.hidden = !image?.naturalWidth;
    if (!image) return;
    this.image.replaceWith(image);
    this.picture.style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
  }

  fit() {
    Object.assign(this, { scale: 1, x: 0, y: 0 });
    this.pan(0, 0);
  }

  // What lies under the pointer stays there.
  zoom(factor, pointer) {
    const box = this.element.getBoundingClientRect();
    const x = pointer ? pointer.clientX - box.left - box.width / 2 : 0;
    const y = pointer ? pointer.clientY - box.top - box.height / 2 : 0;
    const scale = Math.min(MAX_ZOOM, Math.max(1, this.scale * factor));
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.pan((this.x - x) * growth, (this.y - y) * growth);
  }

  pan(right, down) {
    const within = (offset, side) => {
      const slack = (side * (this.scale - 1)) / 2;
      return Math.min(slack, Math.max(-slack, offset));
    };
    this.x = within(this.x + right, this.element.clientWidth);
    this.y = within(this.y + down, this.element.clientHeight);
    this.picture.style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.scale})`;
    this.picture.style.setProperty("--pixel", `${1 / this.scale}px`);
    this.picture.style.setProperty("--shrink", 1 / this.scale);
    this.element.classList.toggle("zoomed", this.scale > 1);
    this.onZoom(this.scale);
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const move = ARROWS[event.key];
    if (move && this.scale > 1) this.pan(-move[0] * 50, -move[1] * 50);
    else if (move) this.onArrow(...move);
    else if (event.key === "+" || event.key === "=") this.zoom(1.25);
    else if (event.key === "-") this.zoom(0.8);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}

// Resolves to the image once it has loaded, or has failed to.
export function loadImage(src, alt) {
  const image = Object.assign(new Image(), { src, alt, draggable: false });
  return new Promise((resolve) => (image.onload = image.onerror = () => resolve(image)));
}
