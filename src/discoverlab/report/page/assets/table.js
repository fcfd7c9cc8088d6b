const PAGE_ROWS = 100;
const SEARCH_OVER = 24;
const ID_START = 6; // a shorter word could be a seed, and would match ids by chance
const BADGES = { trials: "outcome", latest: "outcome", criteria: "Result" };
const collator = new Intl.Collator("en", { numeric: true });

// A cell is its text, or for a number [text, value].
const textOf = (cell) => (Array.isArray(cell) ? cell[0] : cell);
const isMissing = (cell) => Array.isArray(cell) && cell[1] === null;

function compareCells(a, b, direction) {
  if (isMissing(a) || isMissing(b)) return isMissing(a) - isMissing(b); // last in both directions
  if (Array.isArray(a) && Array.isArray(b)) return direction * Math.sign(a[1] - b[1]);
  return direction * collator.compare(textOf(a), textOf(b));
}

// In an address. Where two columns have one name, the later is told apart by its place.
function columnName({ columns }, column) {
  return columns.indexOf(columns[column]) === column ? columns[column] : `${columns[column]} (${column})`;
}
const findColumn = (block, name) => block.columns.findIndex((_, column) => columnName(block, column) === name);

function cellAddress(part, block, index, column) {
  if (block.ids) return column === 0 && address(part, "trial", block.ids[index]);
  if (block.key === "progress") return progressAddress(part, block.rows[index], block.columns[column]);
  if (!block.sets || !part.sets[block.sets[index]].length) return false;
  if (column === 0) return address(part, "behind", block.key, block.names[index]);
  const cell = block.rows[index][column];
  const isNumber = Array.isArray(cell) || block.intervals.includes(column) || block.behind?.[index][column];
  return isNumber && !isMissing(cell) && address(part, "behind", block.key, block.names[index], columnName(block, column));
}

// `list` is for the list of trials, which chooses the rows and has its own controls and counts.
function table(block, part, list) {
  const own = (name) => (list ? name : `${block.key}.${name}`);
  const all = block.rows.map((_, index) => index);
  const numeric = block.columns.map((_, c) => block.intervals.includes(c) || block.intervals.includes(c + 1) || block.rows.every((row) => Array.isArray(row[c])));
  const [head, body, note, tally] = [el("tr"), el("tbody"), el("p", { class: "note" }), el("span", { class: "note count", role: "status" })];
  const searchable = list || all.length > SEARCH_OVER || option(own("q"));
  const texts = [];
  const searched = (index) => (texts[index] ??= block.rows[index].map(textOf).join(" ").toLowerCase());
  const has = (index, word) => searched(index).includes(word) || (word.length >= ID_START && block.ids?.[index].startsWith(word));
  const naming = block.naming ?? 0;
  const kindsOf = (column, kind) => [kind, column > 0 && column < naming && "naming"].filter(Boolean).join(" ") || null;

  function cell(index, column) {
    const [words, name] = [textOf(block.rows[index][column]), block.columns[column]];
    const href = part && cellAddress(part, block, index, column);
    const kinds = kindsOf(column, numeric[column] ? "number" : words.length > 40 && "long");
    const others = column === 0 && naming > 1 && block.names[index].slice(words.length).split(" · ").filter(Boolean).join("\n");
    const content = href ? el("a", { href }, words) : BADGES[block.key] === name && words !== "–" ? badge(words, "mark") : words;
    const missing = !words || isMissing(block.rows[index][column]);
    return el("td", { class: kinds, "data-name": name, "data-others": others, "data-missing": missing }, content);
  }

  function heading(column) {
    const name = columnName(block, column);
    const order = { [name]: "ascending", [`-${name}`]: "descending" }[option(own("sort"))];
    const descending = order ? order === "ascending" : numeric[column];
    const look = { scope: "col", class: kindsOf(column, numeric[column] && "number"), title: block.meanings[column] || null };
    if (!part) return el("th", look, block.columns[column]);
    const click = () => change("sort", descending ? `-${name}` : name);
    return el("th", { ...look, "aria-sort": order, click }, el("button", { "data-focus": own(`sort ${name}`) }, block.columns[column]));
  }

  function fill() {
    const shown = block.columns.map((_, column) => column).filter((c) => !part || option(own("columns")) || !block.extra.includes(c));
    const words = option(own("q")).toLowerCase().split(/\s+/).filter(Boolean);
    const found = (list?.chosen() ?? all).filter((index) => words.every((word) => has(index, word)));
    const sort = option(own("sort"));
    const column = findColumn(block, sort.replace(/^-/, ""));
    if (sort && column >= 0) found.sort((a, b) => compareCells(block.rows[a][column], block.rows[b][column], sort[0] === "-" ? -1 : 1));
    const limit = Number(option(own("rows"))) || PAGE_ROWS;
    head.replaceChildren(...shown.map(heading));
    body.replaceChildren(...found.slice(0, limit).map((index) => el("tr", {}, shown.map((c) => cell(index, c)))));
    more.hidden = found.length <= limit;
    more.textContent = `Show more (${(found.length - limit).toLocaleString("en")} left)`;
    tally.textContent = list?.count(found) ?? `${found.length.toLocaleString("en")} of ${counted(all.length, "row")}`;
    note.textContent = [...new Set(shown.map((c) => block.meanings[c])), block.note].filter(Boolean).join(" ");
    note.hidden = !note.textContent;
  }

  function change(name, value) {
    setOption(own(name), value);
    keepingPlace(fill);
  }

  const more = el("button", { class: "more", "data-focus": own("rows"), click: () => change("rows", 4 * body.children.length) });
  const hint = "Rows with these words";
  const input = ({ target }) => change("q", target.value);
  const controls = [
    list?.controls(change),
    searchable && el("input", { type: "search", placeholder: hint, "aria-label": hint, "data-focus": own("q"), value: option(own("q")), input }),
    searchable && tally,
    part && block.extra.length > 0 && switcher(own("columns"), [["", "Main columns"], ["all", "All columns"]], option(own("columns")), (value) => change("columns", value)),
  ].flat().filter(Boolean);
  fill();
  const grid = el("table", { class: naming ? "named" : (list || block.key === "progress") && "list" }, el("thead", {}, head), body);
  const scroll = el("div", { class: searchable ? "scroll tall" : "scroll" }, grid);
  return el("div", {}, controls.length > 0 && el("div", { class: searchable ? "filters" : "corner" }, controls), scroll, more, note);
}
