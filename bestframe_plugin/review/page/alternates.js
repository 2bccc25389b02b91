// The best neighbours of the candidate on screen, and keeping one of them in its place.

import {connection, json, latestOnly} from "./api.js";
import {drawMark} from "./cards.js";
import {KEEP} from "./choices.js";
import {byId, element} from "./dom.js";

export class Alternates {
  #video = null;
  #groups = new Map(); // by a candidate's frame: the candidate, and then its alternates
  #failed = null; // the candidate whose alternates could not be had. It is asked for again on its next visit
  #group = null; // on show. It stays while the user steps among its frames

  constructor(viewer, choices, onChange) {
    Object.assign(this, {viewer, choices, onChange});
    byId("use-alternate").onclick = () => this.use();
    connection.addEventListener("found", () => this.#failed = null);
  }

  get keys() {
    return {n: () => this.#showNext(), u: () => this.use()};
  }

  draw() {
    const {video, shown, isPlaying} = this.viewer;
    if (video !== this.#video) [this.#video, this.#groups, this.#group] = [video, new Map(), null];
    if (shown !== this.#failed) this.#failed = null;
    const card = !isPlaying && video?.cards.find(({frame}) => frame === shown);
    if (card && !this.#groups.has(shown) && this.#failed === null) this.#load({video, card});
    this.#group = isPlaying ? null : this.#groupAt(shown, card);
    const members = this.#group ?? [], row = byId("alternate-row");
    byId("alternates").hidden = !card && !this.#group;
    byId("alternates-status").textContent = this.#status();
    byId("use-alternate").hidden = members.length < 2;
    byId("use-alternate").disabled = !members.some(({frame}) => frame === shown);
    const buttons = members.length < 2 ? [] : members.map(({button}) => button);
    if (buttons[0] !== row.children[0]) row.replaceChildren(...buttons);
    for (const {frame, button} of members) {
      const choice = this.choices.byFrame.get(frame);
      button.ariaCurrent = frame === shown;
      button.dataset.rating = choice?.rating ?? "";
      drawMark(button.querySelector(".mark"), choice, false);
    }
  }

  // Keeps the frame on screen, and no other of its group.
  use() {
    const {shown, timecode} = this.viewer;
    if (!this.#group?.some(({frame}) => frame === shown)) return;
    const others = this.#group.filter(({frame}) => frame !== shown && this.choices.byFrame.get(frame)?.rating === KEEP);
    this.viewer.hold();
    this.choices.set(shown, KEEP, timecode);
    for (const other of others) this.choices.set(other.frame, null, other.timecode);
  }

  #status() {
    if (this.#group) return this.#group.length > 1 ? "Alternates" : "No alternates: the frames nearby are flawed or alike.";
    return this.#failed === null ? "Looking for alternates\u2026" : "The alternates could not be fetched.";
  }

  #groupAt(shown, card) {
    if (card) return this.#groups.get(shown) ?? null;
    const frames = this.#group?.map(({frame}) => frame) ?? [];
    if (Math.min(...frames) <= shown && shown <= Math.max(...frames)) return this.#group;
    return [...this.#groups.values()].find((group) => group.some(({frame}) => frame === shown)) ?? null;
  }

  #showNext() {
    if (!this.#group) return;
    const place = this.#group.findIndex(({frame}) => frame === this.viewer.wanted);
    this.viewer.showCard(this.#group[(place + 1) % this.#group.length]);
  }

  #load = latestOnly(async ({video, card}) => {
    const isDue = video === this.#video && card.frame === this.viewer.shown && !this.#groups.has(card.frame);
    if (!isDue || this.#failed !== null) return;
    try {
      const found = await json(`${video.path}/alternates/${card.frame}`, {signal: video.signal});
      if (video === this.#video) this.#groups.set(card.frame, [card, ...found].map((one) => this.#member(video, one)));
    } catch (error) {
      if (video !== this.#video) return;
      this.#failed = card.frame;
    }
    this.onChange();
  });

  #member(video, {frame, timecode, score, rank}) {
    const picture = element("img", {className: "picture", src: `${video.path}/thumbnails/${frame}.jpg`, alt: `Frame ${frame}`});
    const caption = element("span", {className: "caption"}, rank ? `#${rank}` : "", element("span", {className: "why"}, score.toFixed(2)));
    const onclick = () => this.viewer.showCard({frame, timecode});
    const button = element("button", {className: "alternate", title: timecode, onclick}, picture, caption, element("span", {className: "mark"}));
    return {frame, timecode, button};
  }
}
