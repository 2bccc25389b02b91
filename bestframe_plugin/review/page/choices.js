// The ratings and crops: those that the server has on disk, and on top of them the changes that it has not yet confirmed.
//
// A change stays in localStorage until it is confirmed, so that it outlives a reload, and so that all tabs send the
// same changes in the same order. The server applies each one once.

import {connection, json} from "./api.js";

export const KEEP = 3, REJECT = 1;
const PREFIX = "bestframe/1 change ";
const MOST_AT_ONCE = 500, RETRY_MS = 1000, TIMEOUT_MS = 15000;

// A browser may be set to refuse storage. Changes then live in this tab alone, which still guards its closing.
export function inStorage(work) {
  try {
    work(localStorage);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

export class Choices {
  failure = "";
  #videoId = null;
  #showsAll = false;
  #saved = new Map(); // by video
  #timecodes = new Map();
  #unsaved = new Map();
  #sending = Promise.resolve();
  #queued = null;
  #retry = null;

  constructor(videoIds, onChange) {
    this.onChange = onChange;
    const adopt = (name, text) => {
      const change = name?.startsWith(PREFIX) && JSON.parse(text);
      if (videoIds.includes(change?.video)) this.#unsaved.set(change.id, change);
    };
    inStorage((storage) => Object.entries(storage).forEach((entry) => adopt(...entry)));
    addEventListener("storage", ({key, newValue}) => {
      adopt(key, newValue);
      // One that another tab has saved or discarded stays shown until the server has said which.
      const removed = newValue === null && this.#unsaved.get(key?.slice(PREFIX.length));
      if (removed) removed.isSettled = true;
      this.sync();
      this.onChange();
    });
    addEventListener("focus", () => this.sync());
    addEventListener("beforeunload", (event) => this.#unsaved.size && event.preventDefault());
    connection.addEventListener("lost", () => this.sync());
  }

  // Oldest first.
  get unsaved() {
    return [...this.#unsaved.values()].sort((a, b) => a.time - b.time);
  }

  get byFrame() {
    return this.ratingsOf(this.#videoId);
  }

  // By frame. One that is being taken back has a rating of null.
  ratingsOf(videoId) {
    const saved = (this.#saved.get(videoId)?.ratings ?? []).map(([frame, rating]) => [frame, {rating}]);
    const unsaved = this.unsaved.filter(({video, shape}) => video === videoId && !shape);
    const all = new Map([...saved, ...unsaved.map(({frame, rating, timecode}) => [frame, {rating, timecode, isUnsaved: true}])]);
    for (const [frame, choice] of all) choice.timecode ??= this.#timecodes.get(`${videoId} ${frame}`);
    return all;
  }

  // The crop that was placed by hand in a video of this size: for the person with this face, or else for everyone.
  cropOf({id, width, height}, frame, shape, face) {
    const saved = (this.#saved.get(id)?.crops ?? []).map(([frame, shape, face, box, size]) => ({video: id, frame, shape, face, box, size}));
    const isTheirs = ([x, y] = []) => face ? Math.hypot(x - face[0], y - face[1]) < face[2] / 2 : x === undefined;
    const crop = [...saved, ...this.unsaved].findLast((one) => one.video === id && one.frame === frame && one.shape === shape && isTheirs(one.face));
    return crop?.box && crop.size[0] === width && crop.size[1] === height ? crop : null;
  }

  open(videoId) {
    this.#videoId = videoId;
    this.#showsAll = false;
  }

  openAll() {
    this.#videoId = null;
    this.#showsAll = true;
    this.sync();
  }

  // With what came with the video, unless an exchange has told of it, which may be newer.
  start(answer) {
    const told = [...this.#saved];
    this.#setSaved(answer);
    this.#saved = new Map([...this.#saved, ...told]);
    this.sync();
  }

  set(frame, rating, timecode, video = this.#videoId) {
    this.#timecodes.set(`${video} ${frame}`, timecode);
    this.#add({video, frame, rating, timecode});
  }

  // A box of null goes back to bestframe's own.
  setBox(video, frame, shape, face, box) {
    const centre = this.cropOf(video, frame, shape, face)?.face ?? face?.slice(0, 2);
    this.#add({video: video.id, frame, shape, face: centre, box, size: [video.width, video.height]});
  }

  #add(fields) {
    const time = Math.max(Date.now(), (this.unsaved.at(-1)?.time ?? 0) + 1), change = {id: crypto.randomUUID(), time, ...fields};
    this.#unsaved.set(change.id, change);
    inStorage((storage) => storage.setItem(PREFIX + change.id, JSON.stringify(change)));
    this.sync();
    this.onChange();
  }

  discardUnsaved() {
    this.#forget(this.unsaved);
    this.sync();
    this.onChange();
  }

  // Sends what is unsaved, and fetches what was chosen elsewhere. One exchange runs at a time.
  sync() {
    return this.#queued ??= this.#sending.then(() => {
      this.#queued = null;
      return this.#sending = this.#send();
    });
  }

  async #send() {
    clearTimeout(this.#retry);
    let failure = "";
    for (const video of new Set([...this.unsaved.map((change) => change.video), this.#videoId])) {
      if (!video) continue;
      const changes = this.unsaved.filter((change) => change.video === video).slice(0, MOST_AT_ONCE);
      const settled = changes.filter((change) => change.isSettled), due = changes.filter((change) => !change.isSettled);
      try {
        const answer = await json(`videos/${video}/choices`, {
          method: "PATCH",
          headers: {"Content-Type": "application/json"},
          body: JSON.stringify(due.map(({id, frame, rating, shape, face, box, size}) => ({id, frame, rating, shape, face, box, size}))),
          signal: AbortSignal.timeout(TIMEOUT_MS),
        });
        this.#setSaved(answer);
        this.#forget(changes);
      } catch (error) {
        failure ||= error.message;
        this.#forget(settled);
      }
    }
    try {
      if (this.#showsAll) this.#setSaved(await json("choices", {signal: AbortSignal.timeout(TIMEOUT_MS)}));
    } catch (error) {
      failure ||= error.message;
    }
    this.failure = failure;
    if (failure || this.#unsaved.size) this.#retry = setTimeout(() => this.sync(), failure ? RETRY_MS : 0);
    queueMicrotask(this.onChange); // so that a fault in drawing cannot end the sending
  }

  #setSaved(answer) {
    for (const [video, saved] of Object.entries(answer)) {
      this.#saved.set(video, saved);
      for (const [frame, , timecode] of saved.ratings) if (timecode) this.#timecodes.set(`${video} ${frame}`, timecode);
    }
  }

  #forget(changes) {
    for (const {id} of changes) {
      this.#unsaved.delete(id);
      inStorage((storage) => storage.removeItem(PREFIX + id));
    }
  }
}
