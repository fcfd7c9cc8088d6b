const FILTERS = ["model", "task", "condition", "status", "passed"];
const filtersByList = new Map(); // kept, so that Back returns to the same list

function trialList(part, title, ids) {
  const block = part.trials;
  const wanted = ids && new Set(ids);
  const all = block.rows.map((_, index) => index).filter((index) => !wanted || wanted.has(block.trials[index][0]));
  if (!filtersByList.has(location.hash)) filtersByList.set(location.hash, new Map());
  const filters = filtersByList.get(location.hash);
  const holder = el("div");
  const count = el("span", { class: "note" });

  function refresh() {
    const chosen = all.filter((index) => [...filters].every(([column, value]) => block.rows[index][column] === value));
    count.textContent = `${chosen.length.toLocaleString("en")} of ${block.rows.length.toLocaleString("en")} trials`;
    holder.replaceChildren(table(block, (index) => address(part.number, "trial", block.trials[index][0]), chosen));
  }

  function menu(name) {
    const column = block.columns.indexOf(name);
    const values = [...new Set(all.map((index) => block.rows[index][column]))].sort(collator.compare);
    if (column < 0 || values.length < 2) return null;
    function change({ target }) {
      if (target.selectedIndex) filters.set(column, values[target.selectedIndex - 1]);
      else filters.delete(column);
      refresh();
    }
    const options = values.map((value) => el("option", { selected: filters.get(column) === value }, value));
    return el("label", {}, name, el("select", { name, change }, el("option", {}, "all"), options));
  }

  refresh();
  const menus = el("div", { class: "filters" }, FILTERS.map(menu), count);
  return el("section", { class: "block", "data-key": "trials" }, el("h3", {}, title), menus, holder);
}

// A transcript is in the page, or in a script beside it: a page opened from disk may not fetch.
async function loadStory(id) {
  await parsed;
  const name = "trial-" + [...new TextEncoder().encode(id)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const packed =
    document.getElementById(name)?.textContent ??
    (await new Promise((resolve, reject) => {
      const load = () => (script.remove(), resolve(script.dataset.packed));
      const script = el("script", { src: `${encodeURIComponent(document.body.dataset.side)}/${name}.js`, load, error: reject });
      document.head.append(script);
    }));
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function trialPage(part, id) {
  const { columns, rows, trials } = part.trials;
  const row = rows[trials.findIndex(([other]) => other === id)];
  const fields = new Map(columns.map((name, column) => [name, textOf(row[column])]));
  const take = (name) => [fields.get(name), fields.delete(name)][0];
  const heading = [take("model"), take("task"), take("condition"), `seed ${take("seed")}`].filter(Boolean).join(" · ");
  const [status, passed] = [take("status"), take("passed") === "yes"];
  const verdict = status === "scored" ? (passed ? "passed" : "failed") : status;
  const page = el("article", {}, el("h2", {}, heading, el("span", { class: `badge ${verdict}` }, verdict)));
  const grid = (blocks) => el("div", { class: "grid" }, blocks.map((block) => draw(block)));
  const fact = ([name, text]) => el("div", {}, el("dt", {}, name), el("dd", {}, text));

  function fill(story) {
    const steps = story.steps.map((step) => el("section", { class: "step" }, el("h3", {}, step.title), grid(step.blocks)));
    const parts = [
      el("dl", {}, [...fields, ...story.facts].map(fact)),
      story.notice && el("p", { class: "warning" }, story.notice),
      grid([...story.outcome, ...story.judges]),
      steps.length && el("h2", {}, "Transcript"),
      ...steps,
      steps.length && el("p", { class: "note" }, `In the run folder: ${story.file}`),
    ];
    page.append(...parts.filter(Boolean));
  }

  const missing = `This transcript is in the folder ${document.body.dataset.side}, which must stay beside this page.`;
  loadStory(id).then(fill, () => page.append(el("p", { class: "warning" }, missing)));
  return page;
}
