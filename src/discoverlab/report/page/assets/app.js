// One part for each benchmark. An address is #PART/PAGE/…, so that any view can be linked to.
const parts = JSON.parse(document.getElementById("overview").textContent);
parts.forEach((part, number) => (part.number = number));

function header(part, current) {
  const item = (name, href, active) => el("a", { href, "aria-current": active && "page" }, name);
  const tabs = part.tabs.map(({ name }) => [name, address(part.number, "tab", name)]);
  if (part.cards.length) tabs.push(["Tasks", address(part.number, "tasks")]);
  tabs.push(["Trials", address(part.number, "trials")]);
  const others = parts.map((other) => item(other.name, address(other.number), other === part));
  return [
    el("h1", {}, "discoverlab", el("span", { class: "parts" }, others)),
    el("p", { class: "facts" }, part.facts.join(" · ")),
    el("p", { class: "facts settings" }, part.settings.join(" · ")),
    el("nav", {}, tabs.map(([name, href]) => item(name, href, name === current))),
  ];
}

function tabPage(part, tab) {
  const drawn = (block) => draw(block, (...place) => address(part.number, "behind", block.key, ...place));
  const warnings = part.warnings.map((text) => el("p", { class: "warning" }, text));
  return el("div", {}, warnings, el("div", { class: "grid" }, tab.blocks.map(drawn)));
}

function cardsPage(part) {
  function card({ title, blocks, trials }) {
    const link = el("a", { href: address(part.number, "task", title) }, `${trials.length} trials`);
    return el("section", { class: "card" }, el("h2", {}, title, link), blocks.map((block) => draw(block)));
  }
  return el("div", { class: "cards" }, part.cards.map(card));
}

function trialsBehind(part, key, row, column) {
  const block = part.tabs.flatMap((tab) => tab.blocks).find((other) => other.key === key);
  if (column === undefined) return trialList(part, textOf(block.rows[row][0]), block.trials[row]);
  return trialList(part, `${block.rows[row]} · ${block.columns[column]}`, block.trials[row][column]);
}

// The current tab's name, and its content.
function page(part, kind, name, ...place) {
  if (kind === "tasks") return ["Tasks", cardsPage(part)];
  if (kind === "task") return ["Trials", trialList(part, name, part.cards.find((card) => card.title === name).trials)];
  if (kind === "trials") return ["Trials", trialList(part, "All trials")];
  if (kind === "behind") return ["Trials", trialsBehind(part, name, ...place)];
  if (kind === "trial") return ["Trials", trialPage(part, name)];
  const tab = part.tabs.find((other) => other.name === name) ?? part.tabs[0];
  return [tab.name, tabPage(part, tab)];
}

function route() {
  forgetCharts();
  tip.hidden = true;
  let part = parts[0];
  let current, content;
  try {
    const [number, ...steps] = location.hash.slice(1).split("/").map(decodeURIComponent);
    part = parts[Number(number)] ?? part;
    [current, content] = page(part, ...steps);
  } catch {
    content = el("p", { class: "warning" }, "This report has nothing at that address.");
  }
  document.querySelector("header").replaceChildren(...header(part, current));
  document.querySelector("main").replaceChildren(content);
  scrollTo(0, 0);
}

addEventListener("hashchange", route);
route();
