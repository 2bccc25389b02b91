// Opening videos, making choices, and the keys and buttons.

import {Alternates} from "./alternates.js";
import {complain, connection, json, latestOnly, openSession} from "./api.js";
import {cardsOf, drawCards, drawMark} from "./cards.js";
import {Choices, inStorage, KEEP, REJECT} from "./choices.js";
import {CropEditor} from "./crop.js";
import {byId, counted, element, tell} from "./dom.js";
import {Finish} from "./finish.js";
import {Grid} from "./grid.js";
import {bindKeys} from "./keys.js";
import {People} from "./people.js";
import {Rating} from "./rating.js";
import {Timeline} from "./timeline.js";
import {Viewer} from "./viewer.js";

const PROGRESS_MS = 400, GRID_HASH = "#best";
const session = await openSession(), {isBlind} = session, ids = session.videos.map(({id}) => id);
const choices = new Choices(ids, () => {
  rating?.advance();
  refresh();
});
const viewer = new Viewer(isBlind, refresh, () => rating?.showTarget()), timeline = new Timeline(viewer, choices);
const rating = isBlind ? new Rating(viewer, choices, showCard) : null;
const alternates = isBlind ? null : new Alternates(viewer, choices, refresh);
const chooser = byId("video"), waiting = byId("waiting");
const crop = new CropEditor(viewer, choices), hasGrid = !isBlind && ids.length > 1;
const grid = new Grid(session.videos, choices, refresh, ({video, frame}) => {
  history.pushState(null, ""); // so that Back returns to the grid
  open(ids.indexOf(video), frame);
});
const people = new People(() => grid.isOpen ? openGrid() : open(last.place)), hasPeople = !isBlind && session.hasFaces;
let finish = null; // made once the menus are filled
const finishedClips = new Map(); // under --rate, whether each has all its ratings
let openId = null, last = {place: 0}, isExporting = false;
let visit = new AbortController(); // of the open video. The server stops the work for requests that are aborted.

// Under a person, the grid shows and saves only their frames.
function ratingsOnShow() {
  if (grid.isOpen && people.chosen) return grid.ratings;
  const videos = grid.isOpen ? ids.map((id) => choices.ratingsOf(id)) : [choices.byFrame];
  return videos.flatMap((own) => [...own.values()].map((choice) => choice.rating));
}

function drawOverall(rated) {
  const {video} = viewer;
  if (video) finishedClips.set(video.id, rated === video.cards.length);
  const done = [...finishedClips.values()].filter(Boolean).length;
  byId("overall").hidden = !isBlind || ids.length < 2;
  byId("overall-text").textContent = `Clip ${last.place + 1} of ${ids.length}, ${done} finished`;
  Object.assign(byId("overall-bar"), {max: ids.length, value: done});
}

function refresh() {
  const {video, shown} = viewer, byFrame = choices.byFrame;
  const counting = ratingsOnShow(), count = (wanted) => counting.filter((rating) => rating === wanted).length;
  const rated = video?.cards.filter((card) => byFrame.get(card.frame)?.rating).length;
  byId("tally").textContent = !video && !grid.isOpen ? ""
    : isBlind ? `${session.rater}: ${rated} of ${video.cards.length} rated` : `${count(KEEP)} kept, ${count(REJECT)} rejected`;
  byId("finished").hidden = !(isBlind && video && rated === video.cards.length && !choices.unsaved.length);
  byId("finished").textContent = `This clip is rated. ${byId("next").disabled ? "It was the last." : "Press ] for the next."}`;
  drawMark(byId("badge"), byFrame.get(shown), isBlind);
  for (const button of byId("choosing").children) button.ariaPressed = Number(button.dataset.rating) === byFrame.get(shown)?.rating;
  for (const button of document.querySelectorAll("#details button")) button.disabled = !video;
  byId("save-posters").disabled = (!video && !grid.isOpen) || isExporting; // with nothing kept, both still remove earlier files
  byId("save-markers").disabled = !video || isExporting;
  if (shown !== null) waiting.hidden = true;
  drawOverall(rated);
  drawUnsaved();
  drawCards(viewer, byFrame, isBlind ? rating.target : shown, (frame) => crop.boxOf(frame), selectCard);
  alternates?.draw();
  crop.draw();
  finish?.draw();
  grid.draw();
  people.draw(openId);
  timeline.draw();
}

// No message replaces this notice. It goes only when all is on disk.
function drawUnsaved() {
  const {failure, unsaved} = choices, count = new Set(unsaved.map(({video, frame, shape, face}) => `${video} ${frame} ${shape} ${face}`)).size;
  const advice = failure ? `${failure} This page keeps trying, so leave it open.` : "Waiting for the server.";
  const text = count ? `Not saved: ${counted(count, "choice")}. ${advice}` : failure;
  byId("unsaved").hidden = !text;
  byId("unsaved").classList.toggle("failure", Boolean(failure));
  if (byId("unsaved-text").textContent !== text) byId("unsaved-text").textContent = text;
  byId("discard").hidden = !(count && failure);
}

function leave(nextId) {
  visit.abort();
  visit = new AbortController();
  openId = nextId;
  document.body.classList.toggle("is-grid", !nextId);
  byId("show-grid").ariaPressed = !nextId;
  tell("");
  rating?.reset();
  viewer.open(null);
  timeline.open(null);
}

function openGrid() {
  last.frame = viewer.shown ?? last.frame;
  leave(null);
  history.replaceState(null, "", GRID_HASH);
  document.title = "Best of all - bestframe";
  chooser.value = "";
  byId("previous").disabled = true;
  byId("next").disabled = false;
  choices.openAll();
  grid.open(`${people.prefix}grid`);
  refresh();
}

// At a frame, or else at its first card.
function open(place, frame) {
  if (!(place in ids)) return;
  leave(ids[place]);
  grid.close();
  last = {place, frame};
  chooser.value = place;
  history.replaceState(null, "", `#${openId}`);
  document.title = `${session.videos[place].name} - bestframe`;
  byId("previous").disabled = place === 0;
  byId("next").disabled = place === ids.length - 1;
  Object.assign(waiting, {hidden: false, textContent: "Opening"});
  choices.open(openId);
  refresh();
  load(openId, frame, visit.signal);
}

async function load(id, frame, signal) {
  const path = `${people.prefix}videos/${id}`, isWanted = () => !signal.aborted;
  let video, isLoading = true;
  const showProgress = latestOnly(async () => {
    const [stage, done, total] = await json("progress").catch(() => []);
    if (isLoading && isWanted() && stage) waiting.textContent = total ? `${stage} ${Math.round(100 * done / total)}%` : stage;
  });
  const ticker = setInterval(showProgress, PROGRESS_MS);
  try {
    video = await json(path, {signal});
  } catch (error) {
    if (isWanted()) waiting.textContent = error.message;
    choices.sync();
  }
  isLoading = false;
  clearInterval(ticker);
  if (!video || !isWanted()) return;
  const facts = new Map(video.cards.filter((card) => card.boxes).map((card) => [card.frame, card]));
  Object.assign(video, {id, path, signal, facts, hasPerson: Boolean(people.chosen), curve: new Map(), nextCurvePart: isBlind ? null : 0, elements: new Map()});
  byId("stage").style.setProperty("--shape", video.width / video.height);
  choices.start(video.choices);
  viewer.open(video);
  timeline.open(video);
  viewer.go(frame ?? video.cards[0]?.frame ?? 0);
  rating?.advance();
  refresh();
  tell(video.warnings.join("\n"));
  loadCurve(video);
}

const loadCurve = latestOnly(async (video) => {
  try {
    while (video.nextCurvePart !== null && video === viewer.video) {
      const {points, more} = await json(`${video.path}/curve/${video.nextCurvePart}`, {signal: video.signal});
      for (const [frame, score] of [...points, ...video.cards.map((card) => [card.frame, card.score])]) {
        video.curve.set(frame, score);
      }
      video.nextCurvePart = more ? video.nextCurvePart + 1 : null;
      timeline.draw();
    }
  } catch (error) {
    if (video === viewer.video) complain(error);
  }
});

// Fetches what could not be fetched while the server was gone.
function catchUp() {
  people.load();
  if (!viewer.video && !grid.isOpen) return open(last.place, last.frame);
  for (const picture of document.images) {
    if (picture.complete && !picture.naturalWidth) picture.src = picture.getAttribute("src");
  }
  if (grid.isOpen) return grid.open();
  viewer.go(viewer.wanted);
  loadCurve(viewer.video);
  finish?.retry();
}

// A choice is of the frame on screen. The same key again takes it back, unless the user was already moving on.
function choose(value) {
  if (viewer.shown === null) return;
  if (isBlind) return rating.rate(value);
  const isMoving = viewer.isPlaying || viewer.wanted !== viewer.shown;
  const isRepeat = choices.byFrame.get(viewer.shown)?.rating === value;
  if (isMoving) viewer.hold();
  choices.set(viewer.shown, isRepeat && !isMoving ? null : value, viewer.timecode);
}

async function exportKept(what) {
  const path = viewer.video?.path ?? grid.path, before = choices.unsaved.filter(({video}) => grid.isOpen || video === openId);
  isExporting = true;
  refresh();
  tell("Saving\u2026");
  try {
    await choices.sync();
    if (choices.unsaved.some((change) => before.includes(change))) throw new Error("No files were written, since some choices are not saved yet.");
    const {files, removed, left, hint, failures} = await json(`${path}/save/${what}`, {method: "POST", body: JSON.stringify(finish.settings)});
    const lines = [
      files.length && `Saved ${files.length > 3 ? `${files[0]} and ${files.length - 1} more` : files.join("\n")}`,
      removed.length && `Removed ${counted(removed.length, what.startsWith("posters") ? "poster" : "marker file")}:`,
      ...removed,
      ...left,
      hint,
      ...failures.slice(0, 3),
      failures.length > 3 && `${counted(failures.length - 3, "more video")} failed.`,
    ];
    tell(lines.filter(Boolean).join("\n") || "Keep a frame first.", failures.length > 0);
  } catch (error) {
    tell(error.message, true);
  }
  isExporting = false;
  refresh();
}

function step(frames) {
  viewer.pause();
  viewer.go(viewer.wanted + frames);
}

function showCard(frame) {
  viewer.showCard(cardsOf(viewer.video, choices.byFrame, isBlind).find((card) => card.frame === frame));
}

function selectCard(frame) {
  if (isBlind) rating.select(frame);
  else showCard(frame);
  refresh();
}

function stepCard(direction) {
  if (!viewer.video) return;
  viewer.pause();
  const frames = cardsOf(viewer.video, choices.byFrame, isBlind).map((card) => card.frame), from = rating?.target ?? viewer.wanted;
  const nearest = [...frames].sort((a, b) => Math.abs(a - from) - Math.abs(b - from))[0];
  if (frames.length) selectCard(nearest === from ? frames[frames.indexOf(from) + direction] ?? from : nearest);
}

function stepShape() {
  const menu = byId("shape");
  menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
  menu.dispatchEvent(new Event("change"));
}

// A menu stays as it was left, over a reload and in a new tab.
function fillMenu(id, options) {
  const menu = byId(id), name = `bestframe/1 ${id}`;
  menu.append(...options.map(([value, text]) => element("option", {value}, text)));
  inStorage((storage) => menu.selectedIndex = Math.max(options.findIndex(([value]) => value === storage.getItem(name)), 0));
  menu.onchange = () => {
    inStorage((storage) => storage.setItem(name, menu.value));
    refresh();
  };
}

const toggleGrid = () => grid.isOpen ? open(last.place, last.frame) : openGrid();
const stepVideo = (direction) => open((grid.isOpen ? -1 : Number(chooser.value)) + direction);
const stride = (event) => (event.shiftKey ? Math.round(viewer.video?.rate ?? 1) : 1);

const sharedKeys = {
  "[": () => stepVideo(-1), "]": () => stepVideo(1),
  ...(isBlind ? {} : {c: stepShape}), ...(hasGrid ? {g: toggleGrid} : {}), ...(hasPeople ? {p: () => people.toggle()} : {}),
};
const videoKeys = {
  arrowleft: (event) => step(-stride(event)), arrowright: (event) => step(stride(event)),
  arrowup: () => stepCard(-1), arrowdown: () => stepCard(1),
  home: () => step(-Infinity), end: () => step(Infinity),
  " ": () => viewer.togglePlaying(),
  ...(isBlind ? {1: () => choose(1), 2: () => choose(2), 3: () => choose(3)} : {k: () => choose(KEEP), x: () => choose(REJECT), t: () => finish.focusTitle(), ...crop.keys, ...alternates.keys}),
};
bindKeys(() => ({...sharedKeys, ...(grid.isOpen ? grid.keys : videoKeys)}));
connection.addEventListener("found", catchUp);
connection.addEventListener("restarted", () => people.renew());
document.body.classList.toggle("is-rating", isBlind);
chooser.append(...session.videos.map(({name}, value) => element("option", {value}, name)));
chooser.append(element("option", {value: "", hidden: true}, `All ${ids.length} videos`));
fillMenu("format", session.formats);
fillMenu("shape", isBlind ? [] : [["", "Whole"], ...session.shapes.map((shape) => [shape, shape])]);
if (!isBlind) finish = new Finish(session, viewer, crop, refresh);
byId("show-people").hidden = !hasPeople;
Object.assign(byId("show-grid"), {hidden: !hasGrid, onclick: toggleGrid});
addEventListener("hashchange", () => hasGrid && location.hash === GRID_HASH ? openGrid() : open(ids.indexOf(location.hash.slice(1))));
for (const button of byId("choosing").children) button.onclick = () => choose(Number(button.dataset.rating));
chooser.onchange = () => open(Number(chooser.value));
byId("previous").onclick = () => stepVideo(-1);
byId("next").onclick = () => stepVideo(1);
byId("back").onclick = () => step(-1);
byId("forward").onclick = () => step(1);
byId("play").onclick = () => viewer.togglePlaying();
byId("save-posters").onclick = () => exportKept(`posters?shape=${byId("shape").value}`);
byId("save-markers").onclick = () => exportKept(byId("format").value);
byId("discard").onclick = () => confirm("Discard the choices that are not saved?") && choices.discardUnsaved();

refresh();
let first = location.hash.slice(1);
if (isBlind && !ids.includes(first)) {
  await choices.sync(); // what an earlier page left unsaved may finish a clip
  first = await json("first-unrated").catch(complain) ?? ids.at(-1);
}
if (hasGrid && location.hash === GRID_HASH) openGrid();
else if (!openId) open(Math.max(ids.indexOf(first), 0));
if (isBlind && ids.length > 1) {
  const finished = await json("finished").catch(() => []);
  for (const id of finished) if (!finishedClips.has(id)) finishedClips.set(id, true);
  refresh();
}
