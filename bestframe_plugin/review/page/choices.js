// The choices: those that the server has on disk, and on top of them the changes that it has not yet confirmed.
//
// A change stays in localStorage until it is confirmed, so that it outlives a reload, and so that all tabs send the
// same changes in the same order. The server applies each one once.

import {connection, json} from "./api.js";

export const KEEP = 3, REJECT = 1;
const PREFIX = "bestframe/1 change ";
const MOST_AT_ONCE = 500, RETRY_MS = 1000, TIMEOUT_MS = 15000;

// A browser may be set to refuse storage. Changes then live in this tab alone, which still guards its closing.
function inStorage(work) {
  try {
    work(localStorage);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

export class Choices {
  failure = "";
  #videoId = null;
  #saved = null;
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

  // Of the open video, by frame. One that is being taken back has a rating of null.
  get byFrame() {
    const all = new Map(this.#saved);
    for (const {video, frame, rating, timecode} of this.unsaved) {
      if (video === this.#videoId) all.set(frame, {rating, timecode, isUnsaved: true});
    }
    return all;
  }

  open(videoId) {
    this.#videoId = videoId;
    this.#saved = null;
  }

  // With the rows that came with the video, unless newer ones have come since.
  start(rows) {
    if (!this.#saved) this.#setSaved(rows);
    this.sync();
  }

  set(frame, rating, timecode) {
    const time = Math.max(Date.now(), (this.unsaved.at(-1)?.time ?? 0) + 1);
    const change = {id: crypto.randomUUID(), time, video: this.#videoId, frame, rating, timecode};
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
        const rows = await json(`videos/${video}/choices`, {
          method: "PATCH",
          headers: {"Content-Type": "application/json"},
          body: JSON.stringify(due.map(({id, frame, rating}) => ({id, frame, rating}))),
          signal: AbortSignal.timeout(TIMEOUT_MS),
        });
        if (video === this.#videoId) this.#setSaved(rows);
        this.#forget(changes);
      } catch (error) {
        failure ||= error.message;
        this.#forget(settled);
      }
    }
    this.failure = failure;
    if (failure || this.#unsaved.size) this.#retry = setTimeout(() => this.sync(), failure ? RETRY_MS : 0);
    queueMicrotask(this.onChange); // so that a fault in drawing cannot end the sending
  }

  #setSaved(rows) {
    const known = this.byFrame;
    this.#saved = new Map(rows.map(([frame, rating, timecode]) => [frame, {rating, timecode: timecode ?? known.get(frame)?.timecode}]));
  }

  #forget(changes) {
    for (const {id} of changes) {
      this.#unsaved.delete(id);
      inStorage((storage) => storage.removeItem(PREFIX + id));
    }
  }
}
