"use strict";

// The one way in which anything enters the page. Strings become text nodes, never markup.
function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

// Plotly and the transcripts come after this script, so that the tables show first.
const parsed = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

function address(...steps) {
  return "#" + steps.map(encodeURIComponent).join("/");
}

function speech(block) {
  const size = block.folded && el("span", { class: "size" }, `${block.text.length.toLocaleString("en")} characters`);
  return el(
    "details",
    { class: `speech ${block.role}`, open: !block.folded },
    el("summary", {}, block.title, size),
    el("pre", {}, block.text),
  );
}

// `link(row, column)` gives the address of the trials behind a row or a cell.
function draw(block, link) {
  if (block.kind === "speech") return speech(block);
  const bodies = {
    table: () => table(block, link),
    chart: () => chart(block),
    heatmap: () => heatMap(block, link),
    text: () => el(block.code ? "pre" : "p", { class: block.code ? "code" : "prose" }, block.text),
  };
  return el(
    "section",
    { class: `block ${block.kind}`, "data-key": block.key },
    block.title && el("h3", {}, block.title),
    bodies[block.kind](),
    block.note && el("p", { class: "note" }, block.note),
  );
}
