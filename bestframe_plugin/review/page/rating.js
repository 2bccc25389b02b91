// Which frame the next key rates, under --rate. One that has a rating gets another only after it is selected by hand.

import {tell} from "./dom.js";

export class Rating {
  target = null;
  #isByHand = false;

  // `showCard` puts the card of a frame on screen.
  constructor(viewer, choices, showCard) {
    Object.assign(this, {viewer, choices, showCard});
  }

  reset() {
    this.target = null;
    this.#isByHand = false;
  }

  select(frame) {
    this.target = frame;
    this.#isByHand = true;
    this.showCard(frame);
  }

  // Moves on from a frame that has been rated, here or in another tab.
  advance() {
    if (this.#isByHand || !this.viewer.video) return;
    const rated = this.choices.byFrame, left = this.viewer.video.cards.map(({frame}) => frame).filter((frame) => !rated.get(frame)?.rating);
    const next = left.find((frame) => frame >= this.target) ?? left[0] ?? null;
    if (next === this.target) return;
    this.target = next;
    this.showTarget();
  }

  showTarget() {
    if (this.target !== null) this.showCard(this.target);
  }

  rate(rating) {
    const {viewer, target} = this;
    if (target === null) return tell("Every frame of this clip has a rating. To change one, select it below.");
    if (viewer.shown !== target || viewer.isPlaying) {
      this.showTarget();
      return tell("That frame was not on screen, so nothing was rated. Rate the outlined frame once you see it.");
    }
    tell("");
    this.#isByHand = false;
    this.choices.set(target, rating, viewer.timecode);
  }
}
