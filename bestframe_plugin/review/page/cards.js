// The row of candidates, followed by any other frame that was kept.

import {KEEP} from "./choices.js";
import {CropOutline} from "./crop.js";
import {byId, element} from "./dom.js";

const row = byId("cards");

export function drawMark(mark, {rating, isUnsaved = false} = {}, isBlind) {
  const word = isBlind ? rating : {1: "Rejected", 2: "Fair", 3: "Kept"}[rating];
  mark.textContent = word ?? (isUnsaved ? "Cleared" : "");
  mark.dataset.rating = rating ?? "";
  mark.classList.toggle("unsaved", isUnsaved);
}

export function cardsOf(video, choices, isBlind) {
  const others = [...choices]
    .filter(([, {rating, isUnsaved}]) => !isBlind && (rating === KEEP || (isUnsaved && rating === null)))
    .filter(([frame]) => frame < video.frames && !video.cards.some((card) => card.frame === frame))
    .map(([frame, {timecode = `frame ${frame}`}]) => ({frame, timecode, reasons: ["your own choice"], query: "?large"}));
  return [...video.cards, ...others.sort((a, b) => a.frame - b.frame)];
}

export function drawCards({video, isBlind}, choices, outlined, boxOf, onSelect) {
  if (!video) return row.replaceChildren();
  const cards = cardsOf(video, choices, isBlind).map((card) => {
    if (!video.elements.has(card.frame)) video.elements.set(card.frame, build(card, video, onSelect));
    const button = video.elements.get(card.frame), choice = choices.get(card.frame);
    button.dataset.rating = choice?.rating ?? "";
    drawMark(button.querySelector(".mark"), choice, isBlind);
    button.outline.draw(video, boxOf(card.frame));
    button.ariaCurrent = card.frame === outlined;
    return button;
  });
  if (cards.length !== row.children.length || cards.some((card, place) => card !== row.children[place])) {
    row.replaceChildren(...cards);
  }
  const current = row.querySelector("[aria-current=true]");
  if (!current) return;
  // On a low screen the row is a column.
  row.scrollLeft = current.offsetLeft - (row.clientWidth - current.clientWidth) / 2;
  row.scrollTop = current.offsetTop - (row.clientHeight - current.clientHeight) / 2;
}

function build({frame, timecode, rank, reasons = [], faces = [], query = ""}, video, onSelect) {
  const address = `${video.path}/thumbnails/${frame}.jpg`;
  const title = element("span", {}, element("b", {}, rank ? `#${rank} ` : ""), timecode);
  const words = element("span", {className: "words"}, title, element("span", {className: "why"}, reasons.slice(0, 2).join(", ")));
  const closeUps = faces.slice(0, 2).map((_, n) => element("img", {className: "face", src: `${address}?face=${n}`, alt: ""}));
  const picture = element("img", {className: "picture", src: address + query, alt: `Frame ${frame}`, loading: query ? "lazy" : "eager"});
  const outline = new CropOutline();
  return element(
    "button",
    {className: "card", outline, title: reasons.join(", "), onclick: () => onSelect(frame)},
    element("span", {className: "framed"}, picture, outline.element),
    element("span", {className: "caption"}, words, ...closeUps),
    element("span", {className: "mark"}),
  );
}
