// The frame on screen, and what the model says of it. Its number changes only when its picture is drawn.

import {image, json, latestOnly} from "./api.js";
import {byId, element} from "./dom.js";

const screen = byId("screen");

export class Viewer {
  video = null;
  wanted = 0;
  shown = null;
  timecode = "";
  #playing = null;
  #epoch = 0; // a picture that was asked for in an earlier one is dropped

  constructor(isBlind, onShown, onPlayed) {
    Object.assign(this, {isBlind, onShown, onPlayed});
  }

  get isPlaying() {
    return this.#playing !== null;
  }

  // Nothing of the video before stays on the page.
  open(video) {
    this.#stop();
    Object.assign(this, {video, shown: null, wanted: 0, timecode: ""});
    screen.getContext("2d").clearRect(0, 0, screen.width, screen.height);
    byId("frame").value = byId("timecode").value = "";
    drawDetails(null);
  }

  // With slack, a frame that far away will do if it comes quicker.
  go(frame, slack = 0) {
    if (!this.video) return;
    this.wanted = Math.min(Math.max(frame, 0), this.video.frames - 1);
    this.#show({video: this.video, frame: this.wanted, slack, epoch: this.#epoch});
  }

  // A card's own picture stands in until the large one comes, so that the next key finds its frame on screen.
  showCard({frame, timecode}) {
    this.#stop();
    const small = this.video.elements.get(frame)?.querySelector(".picture");
    this.go(frame);
    if (frame !== this.shown && small?.complete && small.naturalWidth) {
      this.#draw(small, small.naturalWidth, small.naturalHeight, frame, timecode);
    }
  }

  // Stays on the frame that is on screen, whatever is on its way.
  hold() {
    this.#stop();
    this.go(this.shown ?? this.wanted);
  }

  pause() {
    if (this.#playing) this.hold();
  }

  togglePlaying() {
    if (!this.video) return;
    if (this.#playing) {
      this.hold();
      return this.onPlayed();
    }
    const from = this.isBlind || this.wanted >= this.video.frames - 1 ? 0 : this.wanted;
    this.#stop();
    this.#playing = {from, since: performance.now()};
    byId("play").textContent = "Pause";
    this.go(from);
  }

  #stop() {
    this.#epoch++;
    this.#playing = null;
    byId("play").textContent = "Play";
  }

  #show = latestOnly(async ({video, frame, slack, epoch}) => {
    if (epoch !== this.#epoch) return;
    const box = screen.getBoundingClientRect();
    const fitted = Math.min(box.width, box.height * video.width / video.height) * devicePixelRatio;
    const width = slack || this.#playing ? Math.min(Math.ceil(fitted), 960) : Math.max(Math.ceil(fitted), 1920);
    let headers, picture;
    try {
      const answer = await image(`${video.path}/frames/${frame}.jpg?width=${width}&slack=${slack}`);
      [headers, picture] = [answer.headers, await createImageBitmap(answer.blob)];
    } catch (error) {
      if (epoch !== this.#epoch) return;
      if (this.#playing) this.#stop();
      if (this.shown === null) byId("waiting").textContent = error.message;
      if (byId("scores").classList.contains("stale")) drawDetails(null);
      throw error;
    }
    if (epoch === this.#epoch) {
      this.#draw(picture, picture.width, picture.height, Number(headers.get("X-Frame")), headers.get("X-Timecode"));
      if (this.#playing) this.#playOn();
      else if (!this.isBlind && !slack && this.shown === this.wanted) this.#loadDetails({video, frame: this.shown});
    }
    picture.close();
  });

  #draw(picture, width, height, frame, timecode) {
    if (screen.width !== width || screen.height !== height) Object.assign(screen, {width, height});
    screen.getContext("2d").drawImage(picture, 0, 0);
    if (frame !== this.shown) byId("scores").classList.add("stale");
    byId("frame").value = this.shown = frame;
    byId("timecode").value = this.timecode = timecode;
    this.onShown();
  }

  #playOn() {
    const playing = this.#playing, {rate, frames} = this.video;
    if (this.shown >= frames - 1) return this.togglePlaying();
    const due = playing.from + (performance.now() - playing.since) / 1000 * rate;
    const next = Math.min(Math.max(Math.floor(due), this.shown + 1), this.shown + 8);
    setTimeout(() => playing === this.#playing && this.go(next), (next - due) / rate * 1000);
  }

  #loadDetails = latestOnly(async ({video, frame}) => {
    const isCurrent = () => video === this.video && frame === this.shown;
    try {
      const details = isCurrent() && await json(`${video.path}/frames/${frame}`);
      if (details) video.facts.set(frame, details);
      if (!isCurrent()) return;
      drawDetails(details);
      this.onShown();
    } catch (error) {
      if (!isCurrent()) return;
      drawDetails(null);
      throw error;
    }
  });
}

function drawDetails(details) {
  const {score, faults = [], reasons = [], faces = []} = details ?? {};
  byId("score").value = score?.toFixed(2) ?? "";
  byId("score-bar").value = score ?? 0;
  byId("reasons").replaceChildren(
    ...faults.map((fault) => element("li", {className: "fault"}, fault)),
    ...(faults.length ? [] : reasons).map((reason) => element("li", {}, reason)),
  );
  byId("faces").replaceChildren(...faces.map(closeUp));
  byId("scores").classList.toggle("stale", !details);
}

function closeUp([left, top, right, bottom]) {
  const canvas = element("canvas", {width: 256, height: 256}), {width, height} = screen;
  const part = [left * width, top * height, (right - left) * width, (bottom - top) * height];
  canvas.getContext("2d").drawImage(screen, ...part, 0, 0, 256, 256);
  return canvas;
}
