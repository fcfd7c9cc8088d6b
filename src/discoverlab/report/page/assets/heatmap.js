const tip = document.getElementById("tip");

function showTip(node, text) {
  tip.textContent = text;
  tip.hidden = false;
  const box = node.getBoundingClientRect();
  const left = box.left + box.width / 2 - tip.offsetWidth / 2;
  const above = box.top - tip.offsetHeight - 6;
  tip.style.left = `${Math.max(6, Math.min(left, innerWidth - tip.offsetWidth - 6))}px`;
  tip.style.top = `${above > 0 ? above : box.bottom + 6}px`;
}

// A table of links, so that it can be reached by keyboard and scrolled on a phone.
function heatMap(block, link) {
  function cell(row, column) {
    const value = block.values[row][column];
    const text = [`${block.rows[row]} · ${block.columns[column]}`, block.hover?.[row][column]].filter(Boolean).join("\n");
    const href = link && block.trials?.[row][column].length ? link(row, column) : null;
    const show = (event) => showTip(event.currentTarget, text);
    const hide = () => (tip.hidden = true);
    const events = { mouseenter: show, focus: show, mouseleave: hide, blur: hide };
    const node = el("a", { href, "aria-label": text, ...events }, value === null ? "–" : value.toFixed(2));
    if (value !== null) {
      node.style.background = `hsl(208 62% ${96 - 68 * value}%)`;
      node.style.color = value > 0.62 ? "#fff" : "#14202b";
    }
    return el("td", {}, node);
  }

  const title = (name) => el("th", { scope: "col" }, el("span", {}, name.split(/(?<=_)/).flatMap((word) => [word, el("wbr")])));
  const head = el("tr", {}, el("td"), block.columns.map(title));
  const look = { class: block.columns.length > 12 ? "heat crowded" : "heat", style: `--share: ${99 / block.columns.length}%` };
  const line = (name, row) => el("tr", {}, el("th", { scope: "row" }, el("span", {}, name)), block.columns.map((_, column) => cell(row, column)));
  return el("div", { class: "scroll" }, el("table", look, el("thead", {}, head), el("tbody", {}, block.rows.map(line))));
}
