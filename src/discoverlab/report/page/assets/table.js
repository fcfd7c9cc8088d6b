const PAGE_ROWS = 100;
const SEARCH_OVER = 24;
const collator = new Intl.Collator("en", { numeric: true });

// A cell is its text, or for a number [text, value].
const textOf = (cell) => (Array.isArray(cell) ? cell[0] : cell);

function compareCells(a, b, direction) {
  const missing = (cell) => Array.isArray(cell) && cell[1] === null;
  if (missing(a) || missing(b)) return missing(a) - missing(b); // last in both directions
  if (Array.isArray(a) && Array.isArray(b)) return direction * Math.sign(a[1] - b[1]);
  return direction * collator.compare(textOf(a), textOf(b));
}

// `chosen` holds the indices of the rows to show.
function table(block, link, chosen = block.rows.map((_, index) => index)) {
  const isNumber = (cell) => Array.isArray(cell) || /^\d+–\d+$/.test(cell);
  const numeric = block.columns.map((_, column) => block.rows.every((row) => isNumber(row[column])));
  const body = el("tbody");
  let order = chosen;
  let words = [];
  let limit = PAGE_ROWS;

  function cell(index, column) {
    const text = textOf(block.rows[index][column]);
    const linked = column === 0 && link && block.trials?.[index].length;
    const kind = numeric[column] ? "number" : text.length > 40 ? "long" : null;
    return el("td", { class: kind }, linked ? el("a", { href: link(index) }, text) : text);
  }

  function fill() {
    const line = (index) => el("tr", {}, block.columns.map((_, column) => cell(index, column)));
    const texts = (index) => block.rows[index].map(textOf).join(" ").toLowerCase();
    const found = order.filter((index) => words.every((word) => texts(index).includes(word)));
    body.replaceChildren(...found.slice(0, limit).map(line));
    more.hidden = found.length <= limit;
    more.textContent = `Show more (${(found.length - limit).toLocaleString("en")} left)`;
  }

  function sort(column) {
    const was = heads[column].getAttribute("aria-sort");
    const descending = was ? was === "ascending" : numeric[column];
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
    order = [...chosen].sort((a, b) => compareCells(block.rows[a][column], block.rows[b][column], descending ? -1 : 1));
    fill();
  }

  const more = el("button", { class: "more", click: () => ((limit *= 4), fill()) });
  const heads = block.columns.map((name, column) =>
    el("th", { scope: "col", class: numeric[column] && "number", click: () => sort(column) }, el("button", {}, name)),
  );
  const input = ({ target }) => ((words = target.value.toLowerCase().split(" ")), fill());
  const hint = "Rows with these words";
  const search = chosen.length > SEARCH_OVER && el("input", { type: "search", placeholder: hint, "aria-label": hint, input });
  fill();
  const grid = el("table", {}, el("thead", {}, el("tr", {}, heads)), body);
  return el("div", {}, search, el("div", { class: "scroll" }, grid), more);
}
