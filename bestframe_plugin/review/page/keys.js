// The page's keys work whichever control has the focus, but for a text that is being typed.

const REPEATING = /^(arrow.*|[wasd+=-])$/i;

// `actionsNow` gives a map from lower-case key names to functions of the event.
export function bindKeys(actionsNow) {
  let isTabbing = false; // someone who reached a control with Tab needs Space and Enter to work it
  addEventListener("pointerdown", () => isTabbing = false);
  addEventListener("keydown", (event) => {
    isTabbing ||= event.key === "Tab";
    if (event.target.matches("textarea")) return event.key === "Escape" && event.target.blur();
    const isShortcut = event.metaKey || event.ctrlKey !== event.altKey; // with both it is AltGr, which types brackets
    if (isShortcut || ([" ", "Enter"].includes(event.key) && isTabbing && event.target.matches("button, select, summary, input"))) return;
    const action = actionsNow()[event.key.toLowerCase()];
    // A closed drop-down would take a stray letter or Page Down as a choice, and open another video.
    if (action || (event.target.matches("select") && /^(.|Page.*)$/u.test(event.key))) event.preventDefault();
    if (!event.repeat || REPEATING.test(event.key)) action?.(event);
  });
  addEventListener("click", (event) => event.detail && event.target.closest("button, summary")?.blur());
  addEventListener("change", (event) => event.target.blur());
}
