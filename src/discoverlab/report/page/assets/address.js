// An address is #PART/PAGE/…?OPTIONS. It names things, and not their places, so it outlives a rebuilt report.
function address(part, ...steps) {
  return "#" + [part.name, ...steps].map(encodeURIComponent).join("/");
}

const addressPath = () => location.hash.split("?")[0];
const addressOptions = () => new URLSearchParams(location.hash.slice(addressPath().length));
const option = (name) => addressOptions().get(name) ?? "";

// Sorting and searching change the address in place: Back leaves the view, and does not undo each letter.
function setOption(name, value) {
  const options = addressOptions();
  if (value) options.set(name, value);
  else options.delete(name);
  const query = options.toString();
  history.replaceState(history.state, "", (addressPath() || "#") + (query && `?${query}`));
}

// Each entry of the history remembers its scroll and its focus.
history.scrollRestoration = "manual";
const focusName = (node) => node.getAttribute("data-focus") ?? node.getAttribute("href");
const focusable = (name) => [...document.querySelectorAll("[data-focus], a[href]")].filter((node) => focusName(node) === name);

function standing(node = document.activeElement) {
  const name = node && focusName(node);
  return { scroll: scrollY, focus: name && [name, focusable(name).indexOf(node)], caret: node?.selectionStart };
}

function restoreFocus({ focus, caret }, preventScroll) {
  const node = focus && (focusable(focus[0])[focus[1]] ?? focusable(focus[0])[0]);
  if (!node || node === document.activeElement) return;
  node.focus({ preventScroll });
  if (caret != null) node.setSelectionRange?.(caret, caret);
}

function keepingPlace(change) {
  const before = standing();
  change();
  if (scrollY !== before.scroll) scrollTo(0, before.scroll);
  restoreFocus(before, true);
}

function arrive() {
  document.querySelector("main").focus({ preventScroll: true });
  scrollTo(0, history.state?.scroll ?? 0);
  restoreFocus(history.state ?? {}, false);
}

addEventListener("click", ({ target }) => {
  const link = target.closest?.("a[href^='#']");
  if (link) history.replaceState(standing(link), "");
});
