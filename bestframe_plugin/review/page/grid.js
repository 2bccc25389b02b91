// The best frames of all the videos, followed by any other frame that was kept.

import {json} from "./api.js";
import {drawMark} from "./cards.js";
import {KEEP, REJECT} from "./choices.js";
import {cropOf, CropOutline} from "./crop.js";
import {byId, counted, element} from "./dom.js";

const POLL_MS = 400, OPENING = {tiles: [], notes: [], progress: ["Opening", 0, 0]};
const box = byId("tiles"), keyOf = ({video, frame}) => `${video}/${frame}`;

export class Grid {
  #visit = null;
  #path = "grid";
  #state = OPENING;
  #elements = new Map();
  #current = null;
  #askedFor = ""; // the kept frames without a tile, when the server was last asked
  #isLoading = false;

  keys = {
    arrowleft: () => this.#step(-1), arrowright: () => this.#step(1),
    arrowup: () => this.#step(-this.#columns), arrowdown: () => this.#step(this.#columns),
    home: () => this.#step(-Infinity), end: () => this.#step(Infinity),
    k: () => this.#choose(this.#currentTile, KEEP), x: () => this.#choose(this.#currentTile, REJECT),
    enter: () => this.#currentTile && this.onOpen(this.#currentTile),
  };

  constructor(videos, choices, onChange, onOpen) {
    Object.assign(this, {names: new Map(videos.map(({id, name}) => [id, name])), choices, onChange, onOpen});
    byId("keep-rest").onclick = () => this.#unmarked.forEach((tile) => choices.set(tile.frame, KEEP, tile.timecode, tile.video));
  }

  get isOpen() {
    return this.#visit !== null;
  }

  get path() {
    return this.#path;
  }

  // Those of the frames on show.
  get ratings() {
    return this.#state.tiles.map((tile) => this.#choiceOf(tile)?.rating);
  }

  open(path = this.#path) {
    this.close();
    if (path !== this.#path) [this.#path, this.#state, this.#current, this.#askedFor] = [path, OPENING, null, ""];
    this.#visit = new AbortController();
    byId("grid").hidden = false;
    this.#elements.get(this.#current)?.scrollIntoView({block: "nearest"});
    this.#load("?refresh");
  }

  // The server goes on looking.
  close() {
    this.#visit?.abort();
    this.#visit = null;
    byId("grid").hidden = true;
  }

  draw() {
    if (!this.isOpen) return;
    const {tiles, notes, progress, failure} = this.#state, [stage, done, total] = progress ?? [];
    const drawn = tiles.map((tile) => this.#drawTile(tile));
    if (drawn.length !== box.children.length || drawn.some((tile, place) => tile !== box.children[place])) box.replaceChildren(...drawn);
    const best = tiles.filter((tile) => tile.rank), videos = new Set(best.map((tile) => tile.video)).size;
    const status = failure ?? (stage === "Videos" ? `Looked at ${done} of ${total} videos. You can review any of them meanwhile.`
      : stage ?? `${counted(best.length, "frame")} from ${videos} of the ${this.names.size} videos`);
    if (byId("grid-status").textContent !== status) byId("grid-status").textContent = status;
    Object.assign(byId("grid-progress"), {hidden: !progress, max: total || 1, value: done ?? 0});
    byId("grid-notes").replaceChildren(...notes.map((note) => element("li", {}, note)));
    byId("keep-rest").disabled = !this.#unmarked.length;
    this.#askForKept();
  }

  async #load(query = "") {
    const {signal} = this.#visit;
    this.#isLoading = true;
    try {
      for (let isDone = false; !isDone; query = "") {
        // A tile that is taken back stays until the grid is opened again, so that nothing moves under the pointer.
        const state = await json(this.#path + query, {signal}), keys = new Set(state.tiles.map(keyOf));
        state.tiles = state.tiles.filter((tile) => this.names.has(tile.video)); // a later run may have more videos
        if (!query) state.tiles.push(...this.#state.tiles.filter((tile) => !keys.has(keyOf(tile))));
        this.#state = state;
        isDone = !state.progress;
        this.#isLoading = !isDone;
        this.onChange();
        if (!isDone) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      }
    } catch (error) {
      if (signal.aborted) return;
      this.#state = {...this.#state, progress: null, failure: error.message};
      this.#isLoading = false;
      this.onChange();
    }
  }

  // A frame that was kept elsewhere, or so lately that the server did not know, needs a tile.
  #askForKept() {
    const shown = new Set(this.#state.tiles.map(keyOf));
    const missing = [...this.names.keys()].flatMap((video) => [...this.choices.ratingsOf(video)]
      .filter(([, {rating, isUnsaved}]) => rating === KEEP && !isUnsaved).map(([frame]) => keyOf({video, frame})))
      .filter((key) => !shown.has(key)).join();
    if (this.#isLoading || missing === this.#askedFor) return;
    this.#askedFor = missing;
    if (missing) this.#load();
  }

  #choiceOf({video, frame}) {
    return this.choices.ratingsOf(video).get(frame);
  }

  get #unmarked() {
    return this.#state.tiles.filter((tile) => tile.rank && !this.#choiceOf(tile)?.rating);
  }

  get #currentTile() {
    return this.#state.tiles.find((tile) => keyOf(tile) === this.#current) ?? this.#state.tiles[0];
  }

  get #columns() {
    return getComputedStyle(box).gridTemplateColumns.split(" ").length;
  }

  #step(places) {
    const {tiles} = this.#state, tile = tiles[Math.min(Math.max(tiles.indexOf(this.#currentTile) + places, 0), tiles.length - 1)];
    if (!tile) return;
    this.#current = keyOf(tile);
    this.draw();
    const made = this.#elements.get(this.#current);
    if (box.contains(document.activeElement)) made.querySelector(".framed").focus({preventScroll: true});
    made.scrollIntoView({block: "nearest"});
  }

  // The same choice again takes it back.
  #choose(tile, rating) {
    if (!tile) return;
    this.#current = keyOf(tile);
    this.choices.set(tile.frame, this.#choiceOf(tile)?.rating === rating ? null : rating, tile.timecode, tile.video);
  }

  #drawTile(tile) {
    const facts = JSON.stringify([this.#path, tile]);
    if (this.#elements.get(keyOf(tile))?.facts !== facts) this.#elements.set(keyOf(tile), Object.assign(this.#build(tile), {facts}));
    const made = this.#elements.get(keyOf(tile)), choice = this.#choiceOf(tile), video = {...tile, id: tile.video};
    made.dataset.rating = choice?.rating ?? "";
    made.ariaCurrent = tile === this.#currentTile;
    made.outline.draw(video, cropOf(this.choices, video, tile.frame, tile));
    drawMark(made.querySelector(".mark"), choice, false);
    for (const button of made.querySelectorAll(".caption button")) button.ariaPressed = Number(button.dataset.rating) === choice?.rating;
    return made;
  }

  #build(tile) {
    const {rank, frame, timecode, reasons = ["your own choice"]} = tile, name = this.names.get(tile.video), outline = new CropOutline();
    const buttons = [[KEEP, "Keep", "\u2713"], [REJECT, "Reject", "\u2715"]].map(([rating, title, sign]) => {
      const button = element("button", {title, ariaLabel: title, onclick: () => this.#choose(tile, rating)}, sign);
      button.dataset.rating = rating;
      return button;
    });
    const open = () => {
      this.#current = keyOf(tile);
      this.onOpen(tile);
    };
    // There is one cursor: Tab moves it as the arrows do, and the arrows take the focus along.
    const follow = () => {
      this.#current = keyOf(tile);
      this.draw();
    };
    const picture = element("img", {className: "picture", src: `${this.#path}/${keyOf(tile)}.jpg`, alt: `Open ${name} at frame ${frame}`});
    const words = element(
      "span",
      {className: "words", title: name},
      element("span", {className: "name"}, element("b", {}, rank ? `#${rank} ` : ""), name),
      element("span", {className: "why"}, rank ? timecode : `${timecode}, yours`),
    );
    const made = element(
      "article",
      {className: "card tile", outline},
      element("button", {className: "framed", title: reasons.join(", "), onclick: open}, picture, outline.element),
      element("span", {className: "caption"}, words, ...buttons),
      element("span", {className: "mark"}),
    );
    made.addEventListener("focusin", follow);
    return made;
  }
}
