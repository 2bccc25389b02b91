// The few helpers that every part of the page uses.

export const byId = (id) => document.getElementById(id);

// Text goes in only as text, so a file's name is never read as markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

let hiding;

// A failure stays until it is clicked, or until something succeeds.
export function tell(text, isFailure = false) {
  const box = Object.assign(byId("message"), {textContent: text, hidden: !text, className: isFailure ? "failure" : ""});
  box.onclick = () => tell("");
  clearTimeout(hiding);
  if (text && !isFailure) hiding = setTimeout(() => tell(""), 8000);
}
