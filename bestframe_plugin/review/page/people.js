// The row of people who recur, one of whom may be chosen. The browser stores nothing of them.

import {json} from "./api.js";
import {byId, counted, element} from "./dom.js";

const POLL_MS = 400;
const row = byId("people"), status = byId("people-status");

export class People {
  chosen = ""; // an id, or empty for everyone
  #isStale = true;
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
    if (row.hidden) this.#choose("");
    else this.load();
  }

  // Those who are not in the open video are dimmed.
  draw(videoId = this.videoId) {
    this.videoId = videoId;
    for (const button of this.#buttons) {
      button.ariaPressed = button.person === this.chosen;
      button.classList.toggle("absent", Boolean(videoId && button.videos && !button.videos.includes(videoId)));
    }
  }

  // A new run of the server may have other videos, and so other people.
  renew() {
    this.#isStale = true;
    this.load();
  }

  async load() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    try {
      while (!row.hidden && this.#isStale) {
        const {progress, people} = await json("people"), [stage, done, total] = progress ?? [];
        const count = stage === "Videos" ? `: ${done} of ${total} videos` : "\u2026";
        status.textContent = progress ? `Finding people${count}` : people.length ? "" : "Nobody is seen more than in passing.";
        if (progress) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
        else this.#show(people);
      }
    } catch (error) {
      status.textContent = error.message;
    }
    this.#isLoading = false;
    this.draw();
  }

  #show(people) {
    this.#isStale = false;
    for (const button of this.#buttons) button.remove();
    this.#buttons = [{id: ""}, ...people].map((person) => this.#build(person));
    status.before(...this.#buttons);
    if (this.#buttons.some((button) => button.person === this.chosen)) return;
    this.#choose("");
    status.textContent = "The videos have changed, so everyone is shown. Choose the person again.";
  }

  #build({id, number, videos}) {
    const onclick = () => this.#choose(id);
    if (!id) return element("button", {person: id, onclick}, "Everyone");
    const title = `Person ${number}, in ${counted(videos.length, "video")}`;
    const face = element("img", {src: `people/${id}/face.jpg`, alt: "Person"});
    return element("button", {person: id, videos, onclick, title, className: "person"}, face, number);
  }

  #choose(id) {
    if (id === this.chosen) return;
    this.chosen = id;
    status.textContent = "";
    this.onChoose();
  }
}
