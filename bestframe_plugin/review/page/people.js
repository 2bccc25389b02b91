// The row of people who recur, one of whom may be chosen. The browser stores nothing of them.

import {json} from "./api.js";
import {byId, counted, element} from "./dom.js";

const POLL_MS = 400;
const row = byId("people"), status = byId("people-status");

export class People {
  chosen = 0; // everyone
  #buttons = [];
  #isLoading = false;

  constructor(onChoose) {
    this.onChoose = onChoose;
    byId("show-people").onclick = () => this.toggle();
  }

  // Goes before the path of any request whose answer depends on the person.
  get prefix() {
    return this.chosen ? `people/${this.chosen}/` : "";
  }

  // No filter stays on out of sight.
  toggle() {
    row.hidden = !row.hidden;
    byId("show-people").ariaPressed = !row.hidden;
    if (row.hidden) this.#choose(0);
    else this.load();
  }

  // Those who are not in the open video are dimmed.
  draw(videoId = this.videoId) {
    this.videoId = videoId;
    for (const button of this.#buttons) {
      button.ariaPressed = button.number === this.chosen;
      button.classList.toggle("absent", Boolean(videoId && button.videos && !button.videos.includes(videoId)));
    }
  }

  async load() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    try {
      while (!row.hidden && !this.#buttons.length) {
        const {progress, people} = await json("people"), [stage, done, total] = progress ?? [];
        const count = stage === "Videos" ? `: ${done} of ${total} videos` : "\u2026";
        status.textContent = progress ? `Finding people${count}` : people.length ? "" : "Nobody is seen more than in passing.";
        if (progress) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
        else status.before(...this.#buttons = [{number: 0}, ...people].map((person) => this.#build(person)));
      }
    } catch (error) {
      status.textContent = error.message;
    }
    this.#isLoading = false;
    this.draw();
  }

  #build({number, videos}) {
    const onclick = () => this.#choose(number);
    if (!number) return element("button", {number, onclick}, "Everyone");
    const title = `Person ${number}, in ${counted(videos.length, "video")}`;
    return element("button", {number, videos, onclick, title, className: "person"}, element("img", {src: `faces/${number}.jpg`, alt: "Person"}), number);
  }

  #choose(number) {
    if (number === this.chosen) return;
    this.chosen = number;
    this.onChoose();
  }
}
