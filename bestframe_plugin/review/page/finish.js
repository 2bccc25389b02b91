// A poster's site, title and enhancement, and the poster of the frame on screen as it will be saved.

import {image, latestOnly} from "./api.js";
import {inStorage} from "./choices.js";
import {byId, element} from "./dom.js";

const PAUSE_MS = 200; // in typing or stepping, after which the poster is asked for
const SMALL_WIDTH = 168;
const stored = (name) => `bestframe/1 finish ${name}`;
const FIELDS = {preset: "value", fit: "value", title_style: "value", zoom: "checked", enhance: "checked"};
const field = (name) => byId(`finish-${name}`);

export class Finish {
  #titles = new Map(); // by video
  #wanted = null; // the request for the poster that should be on show
  #painted; // the video and frame of the poster that is drawn, which stays up while its title is typed
  #timer;

  constructor(session, viewer, crop, onChange) {
    Object.assign(this, {viewer, crop, onChange, ids: session.videos.map(({id}) => id), presets: session.presets});
    field("preset").append(...session.presets.map(({name}) => element("option", {value: name}, name)));
    field("title_style").append(...session.titleStyles.map((name) => element("option", {value: name}, name)));
    this.#load();
    addEventListener("storage", ({key}) => key?.startsWith(stored("")) && (this.#load(), onChange()));
    for (const name in FIELDS) field(name).onchange = () => this.#changed(name);
    field("title").oninput = () => this.#typed();
    field("show").onchange = onChange;
    byId("finish").ontoggle = () => {
      field("show").checked = byId("finish").open;
      onChange();
    };
    byId("shape").addEventListener("change", () => this.#shapeChanged());
  }

  // What Save posters sends.
  get settings() {
    const values = Object.entries(FIELDS).map(([name, property]) => [name, field(name)[property]]);
    return {...Object.fromEntries(values), titles: Object.fromEntries([...this.#titles].filter(([, title]) => title.trim()))};
  }

  focusTitle() {
    byId("finish").open = true;
    field("title").focus();
  }

  draw() {
    const {video, shown, isPlaying} = this.viewer, title = this.#titles.get(video?.id) ?? "";
    field("title").disabled = !video;
    if (field("title").value !== title) field("title").value = title;
    field("summary").value = [field("preset").value, title.trim()].filter(Boolean).join(", ");
    const isShown = byId("finish").open && shown !== null && !isPlaying;
    byId("poster").hidden = !(isShown && field("show").checked);
    const wanted = isShown ? this.#request(video, shown, title) : null;
    if (wanted === this.#wanted) return;
    this.#wanted = wanted;
    this.#setState("stale", "");
    byId("poster").classList.toggle("same-frame", this.#painted === wanted?.split("?")[0]);
    clearTimeout(this.#timer);
    if (wanted) this.#timer = setTimeout(() => this.#fetch(wanted), PAUSE_MS);
  }

  // After the server was gone.
  retry() {
    this.#wanted = null;
    this.draw();
  }

  // As text, so that two can be compared.
  #request(video, frame, title) {
    const crop = this.crop.boxOf(frame), body = {...this.settings, titles: {[video.id]: title}, box: crop?.isPlaced ? crop.box : null};
    return JSON.stringify({path: `${video.path}/posters/${frame}.jpg?shape=${byId("shape").value}`, body});
  }

  #fetch = latestOnly(async (request) => {
    if (request !== this.#wanted) return;
    try {
      const {path, body} = JSON.parse(request);
      const {headers, blob} = await image(path, {method: "POST", body: JSON.stringify(body)}), picture = await createImageBitmap(blob);
      if (request !== this.#wanted) return;
      this.#painted = request.split("?")[0];
      paint(byId("poster"), picture, picture.width);
      paint(field("small"), picture, SMALL_WIDTH);
      const facts = `${picture.width} \u00d7 ${picture.height}, ${Math.ceil(blob.size / 1000)} kB.`;
      this.#setState("ready", [facts, ...JSON.parse(headers.get("X-Warnings"))].join(" "));
    } catch (error) {
      if (request === this.#wanted) this.#setState("failed", error.message);
    }
  });

  #setState(state, note) {
    for (const part of [byId("poster"), byId("finish")]) part.dataset.state = state;
    field("note").textContent = note;
  }

  #load() {
    inStorage((storage) => {
      for (const [name, property] of Object.entries(FIELDS)) {
        const value = storage.getItem(stored(name));
        if (value !== null) field(name)[property] = property === "checked" ? value === "true" : value;
      }
      for (const id of this.ids) this.#titles.set(id, storage.getItem(stored(`title ${id}`)) ?? "");
    });
    this.#followPreset();
  }

  #store(name) {
    inStorage((storage) => storage.setItem(stored(name), field(name)[FIELDS[name]]));
  }

  #changed(name) {
    this.#store(name);
    this.#followPreset();
    this.onChange();
  }

  #typed() {
    const {id} = this.viewer.video, title = field("title").value;
    this.#titles.set(id, title);
    inStorage((storage) => title ? storage.setItem(stored(`title ${id}`), title) : storage.removeItem(stored(`title ${id}`)));
    this.onChange();
  }

  get #preset() {
    return this.presets.find(({name}) => name === field("preset").value);
  }

  // The shape menu follows the site, so that a crop can be placed for it.
  #followPreset() {
    if (this.#preset) byId("shape").value = this.#preset.shape;
  }

  #shapeChanged() {
    if (!this.#preset || this.#preset.shape === byId("shape").value) return;
    field("preset").value = "";
    this.#changed("preset");
  }
}

function paint(canvas, picture, width) {
  Object.assign(canvas, {width, height: Math.round(width * picture.height / picture.width)});
  Object.assign(canvas.getContext("2d"), {imageSmoothingQuality: "high"}).drawImage(picture, 0, 0, canvas.width, canvas.height);
}
