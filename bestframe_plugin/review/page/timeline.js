// The score curve over the filmstrip, with the playhead and the choices.

import {byId, element} from "./dom.js";

const box = byId("timeline"), canvas = byId("curve");
const colour = (name) => getComputedStyle(box).getPropertyValue(`--${name}`);
const TONES = {1: "reject", 2: "fair", 3: "keep"};

export class Timeline {
  constructor(viewer, choices) {
    Object.assign(this, {viewer, choices});
    new ResizeObserver(() => this.draw()).observe(box);
    box.onpointerdown = (event) => {
      box.setPointerCapture(event.pointerId);
      viewer.pause();
      this.#scrub(event, true);
    };
    box.onpointermove = (event) => box.hasPointerCapture(event.pointerId) && this.#scrub(event, true);
    box.onpointerup = (event) => this.#scrub(event, false);
    box.onpointercancel = () => viewer.go(viewer.wanted);
  }

  open(video) {
    const pictures = (video?.strip ?? []).map((frame) => `${video.path}/thumbnails/${frame}.jpg`);
    byId("strip").replaceChildren(...pictures.map((src) => element("img", {src, alt: ""})));
    box.ariaValueMax = video ? video.frames - 1 : 0;
    this.draw();
  }

  draw() {
    const {video, shown} = this.viewer, {clientWidth: width, clientHeight: height} = box;
    Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
    if (!video) return;
    const choices = this.choices.byFrame;
    const pen = canvas.getContext("2d"), floor = height - byId("strip").clientHeight;
    const x = (frame) => (frame + 0.5) / video.frames * width, y = (score) => floor - 2 - score * (floor - 14);
    pen.scale(devicePixelRatio, devicePixelRatio);

    const points = [...video.curve].sort(([a], [b]) => a - b);
    if (points.length) {
      const line = new Path2D();
      for (const [frame, score] of points) line.lineTo(x(frame), y(score));
      Object.assign(pen, {strokeStyle: colour("accent"), fillStyle: `${colour("accent")}26`, lineWidth: 1.5});
      pen.lineJoin = "round";
      pen.stroke(line);
      line.lineTo(x(points.at(-1)[0]), floor);
      line.lineTo(x(points[0][0]), floor);
      pen.fill(line);
    }
    Object.assign(pen, {font: "600 10px system-ui", textAlign: "center", textBaseline: "middle"});
    for (const [frame, {rating}] of choices) {
      if (!rating) continue;
      pen.fillStyle = colour(TONES[Math.round(rating)]);
      pen.fillRect(x(frame) - 1.5, 0, 3, height);
    }
    if (shown !== null) {
      pen.fillStyle = colour("ink");
      pen.fillRect(x(shown) - 0.75, 0, 1.5, height);
      box.ariaValueNow = shown;
    }
    for (const {frame, rank, score} of video.cards) {
      const centre = [Math.min(Math.max(x(frame), 8), width - 8), rank ? y(score) : 8];
      pen.fillStyle = colour(TONES[choices.get(frame)?.rating] ?? "ink");
      pen.beginPath();
      pen.arc(...centre, rank ? 8 : 3, 0, 2 * Math.PI);
      pen.fill();
      pen.fillStyle = colour("ground");
      if (rank) pen.fillText(rank, centre[0], centre[1] + 0.5);
    }
  }

  #scrub(event, isMoving) {
    const {video} = this.viewer, {left, width} = box.getBoundingClientRect();
    if (!video) return;
    const slack = isMoving ? Math.ceil(video.frames / 100) : 0;
    this.viewer.go(Math.floor((event.clientX - left) / width * video.frames), slack);
  }
}
