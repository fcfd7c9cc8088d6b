const AXIS = { gridcolor: "#e8ecf1", linecolor: "#c9d1da", zeroline: false, showline: true };
const pending = new WeakMap();

// A chart is drawn when it comes near the screen.
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      watcher.unobserve(target);
      parsed.then(() => target.isConnected && plot(target, pending.get(target)));
    }
  },
  { rootMargin: "200px" },
);

function chart(block) {
  const node = el("div", { class: "plot", role: "figure", "aria-label": block.title });
  pending.set(node, block);
  watcher.observe(node);
  return node;
}

// The legend stands under the plot, which grows by the lines that it needs.
function legendHeight({ data, layout }, width) {
  if (!layout.showlegend) return 0;
  const names = data.filter((trace) => trace.showlegend).map((trace) => trace.name.split("<br>"));
  const longest = Math.max(...names.flat().map((line) => line.length));
  const across = Math.max(1, Math.floor((width - 20) / (6.6 * longest + 50)));
  return Math.ceil(names.length / across) * (5 + 15 * Math.max(...names.map((lines) => lines.length))) + 14;
}

function plot(node, block) {
  const { data, layout } = structuredClone(block.figure);
  const legend = legendHeight(block.figure, node.clientWidth);
  node.style.height = `${Math.min(330, 0.85 * node.clientWidth) + legend}px`;
  const axes = layout.polar ? {} : { xaxis: { ...AXIS, ...layout.xaxis }, yaxis: { ...AXIS, ...layout.yaxis } };
  const theme = {
    margin: layout.polar ? { l: 70, r: 70, t: 30, b: 30 + legend } : { l: 48, r: 12, t: 12, b: 44 },
    font: { family: getComputedStyle(node).fontFamily, size: 12, color: "#39434f" },
    legend: { orientation: "h", x: 0, xref: "container", y: 0, yref: "container", yanchor: "bottom", maxheight: 0.9, tracegroupgap: 0 },
    hovermode: "closest",
    uirevision: block.key,
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page
  };
  const buttons = [["toImage", "resetScale2d"]];
  const image = { format: "svg", filename: block.key };
  const config = { responsive: true, displaylogo: false, modeBarButtons: buttons, toImageButtonOptions: image };
  Plotly.react(node, data, { ...layout, ...axes, ...theme }, config);
}

function forgetCharts(holder) {
  for (const node of holder.querySelectorAll(".plot")) watcher.unobserve(node);
  for (const node of holder.querySelectorAll(".js-plotly-plot")) Plotly.purge(node);
}

// A live page's new charts are drawn in the old ones' nodes, so that they neither blink nor lose their zoom.
function adoptCharts(old, fresh) {
  const keyOf = (node) => `${node.closest(".card")?.dataset.title} ${pending.get(node).key}`;
  const drawn = new Map([...old.querySelectorAll(".js-plotly-plot")].map((node) => [keyOf(node), node]));
  return [...fresh.querySelectorAll(".plot")].flatMap((node) => {
    const kept = drawn.get(keyOf(node));
    if (!kept) return [];
    watcher.unobserve(node);
    pending.set(kept, pending.get(node));
    node.replaceWith(kept);
    return [() => plot(kept, pending.get(kept))];
  });
}
