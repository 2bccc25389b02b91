// A poster's crop, drawn over its frame and moved there. A box is [x, y, width, height] in the video's own pixels.

import {byId} from "./dom.js";

const LEAST_SIDE = 16, KEY_STEP = 0.01; // of the frame's longer side
const CORNER_REACH = {touch: 28, mouse: 14}; // on screen

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function svg(tag, name) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  if (name) made.classList.add(name);
  return made;
}

// What is saved of a frame in the shape that is chosen. Its `facts` have bestframe's own boxes, and the chosen person's face.
export function cropOf(choices, video, frame, facts) {
  const shape = byId("shape").value, placed = shape && choices.cropOf(video, frame, shape, facts?.face)?.box;
  const box = placed || facts?.boxes[shape];
  return box ? {box, isPlaced: Boolean(placed)} : null;
}

// Its viewBox fits into its element just as the picture under it does.
export class CropOutline {
  element = svg("svg", "crop");
  #parts = [svg("path", "outside"), svg("path", "thirds"), svg("rect"), svg("path", "corners")];

  constructor() {
    this.element.append(...this.#parts);
  }

  draw(video, crop) {
    this.element.toggleAttribute("hidden", !crop);
    if (!crop) return;
    const [x, y, width, height] = crop.box, [outside, thirds, rect, corners] = this.#parts, arm = Math.min(width, height) / 10;
    this.element.setAttribute("viewBox", `0 0 ${video.width} ${video.height}`);
    this.element.classList.toggle("placed", crop.isPlaced);
    outside.setAttribute("d", `M0 0H${video.width}V${video.height}H0Z M${x} ${y}h${width}v${height}H${x}Z`);
    thirds.setAttribute("d", [1, 2].map((n) => `M${x + width * n / 3} ${y}v${height} M${x} ${y + height * n / 3}h${width}`).join(" "));
    corners.setAttribute("d", `M${x} ${y + arm}V${y}h${arm} M${x + width - arm} ${y}h${arm}v${arm}
      M${x + width} ${y + height - arm}v${arm}h${-arm} M${x + arm} ${y + height}H${x}v${-arm}`);
    for (const [name, value] of Object.entries({x, y, width, height})) rect.setAttribute(name, value);
  }
}

export class CropEditor {
  #outline = new CropOutline();
  #drawn = null; // which stays up, dashed, while the next frame's box is on its way
  #drag = null;

  keys = {
    a: (event) => this.#nudge(event, -1, 0), d: (event) => this.#nudge(event, 1, 0),
    w: (event) => this.#nudge(event, 0, -1), s: (event) => this.#nudge(event, 0, 1),
    "+": () => this.#grow(1), "=": () => this.#grow(1), "-": () => this.#grow(-1),
    r: () => this.#reset(),
  };

  constructor(viewer, choices) {
    Object.assign(this, {viewer, choices});
    const surface = this.#outline.element;
    byId("screen").after(surface);
    byId("crop-reset").onclick = () => this.#reset();
    surface.onpointerdown = (event) => this.#grab(event);
    surface.onpointermove = (event) => this.#follow(event);
    surface.onpointerup = (event) => this.#drop(event, true);
    surface.onpointercancel = (event) => this.#drop(event, false);
  }

  boxOf(frame) {
    const {video} = this.viewer;
    return this.#knowsWhose(frame) ? cropOf(this.choices, video, frame, video.facts.get(frame)) : null;
  }

  // A person's crop goes by their face, which comes with the frame's facts.
  #knowsWhose(frame) {
    const {video} = this.viewer;
    return !video.hasPerson || video.facts.has(frame);
  }

  draw() {
    const {video, shown} = this.viewer, shape = byId("shape").value, {classList} = this.#outline.element;
    const isOfView = (made) => made?.video === video && made.shape === shape;
    if (!isOfView(this.#drag) || this.#drag.frame !== shown) this.#drag = null;
    const crop = this.#drag?.isMoved ? {box: this.#drag.box, isPlaced: true} : shown !== null && this.boxOf(shown);
    this.#drawn = crop ? {...crop, video, shape} : isOfView(this.#drawn) ? {...this.#drawn, isPlaced: false} : null;
    this.#outline.draw(video, this.#drawn);
    classList.toggle("stale", !crop);
    classList.toggle("moving", Boolean(this.#drag));
    const [x, y, width, height] = crop?.box ?? [];
    byId("cropping").hidden = !shape;
    byId("crop-box").value = crop ? `${width} \u00d7 ${height} at ${x}, ${y}` : "";
    byId("crop-reset").disabled = !crop?.isPlaced;
  }

  #pointOf({clientX, clientY}) {
    return new DOMPoint(clientX, clientY).matrixTransform(this.#outline.element.getScreenCTM().inverse());
  }

  // A corner, as [1, 1] for the bottom right and [-1, -1] for the top left; [0, 0] for the inside; or null.
  #partAt(event) {
    const [x, y, width, height] = this.#drawn.box, point = this.#pointOf(event);
    const reach = (CORNER_REACH[event.pointerType] ?? CORNER_REACH.mouse) / this.#outline.element.getScreenCTM().a;
    const offsets = [[point.x - x - width / 2, width], [point.y - y - height / 2, height]];
    if (offsets.some(([offset, side]) => Math.abs(offset) > side / 2 + reach)) return null;
    const isCorner = offsets.every(([offset, side]) => Math.abs(offset) > Math.max(side / 2 - reach, side / 4));
    return offsets.map(([offset]) => isCorner ? Math.sign(offset) : 0);
  }

  #grab(event) {
    const part = !this.#drag && event.button === 0 && this.#partAt(event);
    if (!part) return;
    this.#hold();
    const {box, video, shape} = this.#drawn, {pointerId} = event;
    this.#drag = {video, shape, frame: this.viewer.shown, pointerId, part, start: this.#pointOf(event), from: box, box};
    this.#outline.element.setPointerCapture(pointerId);
    this.draw();
  }

  #follow(event) {
    const drag = this.#drag, part = drag?.part ?? (this.#drawn && this.#partAt(event));
    this.#outline.element.style.cursor = !part ? "" : !part[0] ? "move" : part[0] === part[1] ? "nwse-resize" : "nesw-resize";
    if (drag?.pointerId !== event.pointerId) return;
    const point = this.#pointOf(event), shift = [point.x - drag.start.x, point.y - drag.start.y];
    drag.box = part[0] ? this.#stretched(drag.from, part, shift) : this.#moved(drag.from, shift);
    drag.isMoved ||= String(drag.box) !== String(drag.from);
    this.draw();
  }

  #drop(event, isMeant) {
    const drag = this.#drag;
    if (drag?.pointerId !== event.pointerId) return;
    this.#drag = null;
    if (isMeant && drag.isMoved) this.#place(drag.box);
    this.draw();
  }

  #moved([x, y, width, height], [right, down]) {
    const {video} = this.viewer;
    return [clamp(Math.round(x + right), 0, video.width - width), clamp(Math.round(y + down), 0, video.height - height), width, height];
  }

  // The opposite corner stays where it is.
  #stretched([x, y, width, height], [across, along], [right, down]) {
    const {video} = this.viewer, room = [across > 0 ? video.width - x : x + width, along > 0 ? video.height - y : y + height];
    const scale = 1 + (across * right * width + along * down * height) / (width ** 2 + height ** 2);
    const size = this.#sized(Math.max(width, height) * scale, room);
    return [across > 0 ? x : x + width - size[0], along > 0 ? y : y + height - size[1], ...size];
  }

  // The size in the chosen shape whose longer side is nearest to this, and that fits the room.
  #sized(longer, room) {
    const shape = this.#drawn.shape.split(":").map(Number), shares = shape.map((side) => side / Math.max(...shape));
    const most = Math.min(...room.map((side, axis) => (side + 0.49) / shares[axis]));
    const length = clamp(Math.round(longer), Math.ceil(LEAST_SIDE / Math.min(...shares)), Math.floor(most));
    return shares.map((share) => Math.max(Math.round(length * share), 1));
  }

  get #step() {
    const {width, height} = this.viewer.video;
    return Math.ceil(KEY_STEP * Math.max(width, height));
  }

  #nudge({shiftKey}, ...direction) {
    if (this.#drawn) this.#place(this.#moved(this.#drawn.box, direction.map((sign) => sign * (shiftKey ? 1 : this.#step))));
  }

  #grow(sign) {
    if (!this.#drawn) return;
    const [x, y, width, height] = this.#drawn.box, {video} = this.viewer;
    const size = this.#sized(Math.max(width, height) + sign * 2 * this.#step, [video.width, video.height]);
    this.#place(this.#moved([x, y, ...size], [Math.trunc((width - size[0]) / 2), Math.trunc((height - size[1]) / 2)]));
  }

  #reset() {
    if (this.#drawn?.isPlaced) this.#place(null);
  }

  #place(box) {
    this.#hold();
    const {video, shown} = this.viewer;
    if (this.#knowsWhose(shown)) this.choices.setBox(video, shown, this.#drawn.shape, video.facts.get(shown)?.face, box);
  }

  // A crop is of the frame on screen, so no other may come in its place.
  #hold() {
    if (this.viewer.isPlaying || this.viewer.wanted !== this.viewer.shown) this.viewer.hold();
  }
}
