// The controls, lists and history. The view is always worked out afresh from the controls, so they cannot disagree.

const PAGE = 200; // rows that a list adds at a time
const LIMITS = { score: "score ≥", qvalue: "q ≤", confidence: "confidence ≥", direction: "direction ≥" };
const HOME = { zoom: 1, x: 0, y: 0 };
const network = byId("network");
let camera = HOME;
let selected = -1;
let room; // for this many genes on each side of a searched one
let view;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** `gene` is −1 in the overview, and undefined if the search finds none. */
function readView() {
  const [t, text] = [byId("time").valueAsNumber, byId("search").value];
  const limits = Object.fromEntries(Object.keys(LIMITS).map((name) => [name, byId(name).valueAsNumber]));
  limits.score = scoreAt(limits.score / 100);
  const gene = text.trim() ? findGene(text) : -1;
  const held = pairs.filter((p) => called[t][p] && (gene === -1 || source[p] === gene || target[p] === gene));
  const listed = held.filter((p) => passes(t, p, limits)).sort((a, b) => score[t][b] - score[t][a]);
  let scene = { nodes: [], links: [] };
  if (gene !== undefined) scene = gene < 0 ? overviewScene() : geneScene(gene, limits, room, selected);
  return { t, text, limits, gene, held, listed, scene, drawn: scene.links.filter(({ p }) => passes(t, p, limits)) };
}

function status({ t, text, gene, held, listed, drawn }) {
  if (gene === undefined) return `“${text.trim()}” is not among the ${count(names.length, "gene")} of this network.`;
  const total = gene < 0 ? data.totals[t] : degree[t][gene];
  const n = (list) => list.length.toLocaleString("en");
  return [
    gene < 0
      ? `${count(total, "edge")} in this interval.`
      : `${names[gene]} has ${count(total, "edge")} in this interval.`,
    held.length < total && `This page is a subset, and holds ${n(held)}.`,
    listed.length < held.length && `The filters keep ${n(listed)}.`,
    drawn.length < listed.length && `The picture draws ${n(drawn)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function caption() {
  const limits = Object.entries(view.limits).filter(([name, limit]) =>
    name === "score" ? limit : !Number.isNaN(limit),
  );
  const filters = limits.map(([name, limit]) => `${LIMITS[name]} ${limit}`).join(", ");
  const chosen = view.drawn.some(({ p }) => p === selected) ? `Selected: ${edgeName(view.t, selected)}` : "";
  return [data.intervals[view.t], status(view), filters && `Filters: ${filters}`, chosen];
}

/** A heading over rows, which are made a page at a time. */
function list(id, heading, items, row) {
  const section = element("section", { id }, element("h2", {}, heading));
  const extend = (from) => {
    section.append(...items.slice(from, from + PAGE).map(row));
    if (from + PAGE >= items.length) return;
    const more = element("button", { className: "more" }, `Show more (${items.length - from - PAGE} left)`);
    more.onclick = () => {
      more.remove();
      extend(from + PAGE);
    };
    section.append(more);
  };
  extend(0);
  return section;
}

function lists({ t, text, gene, listed }) {
  if (gene === undefined) {
    const near = nearMatches(text);
    const row = (name) => element("button", { onclick: () => search(name) }, name);
    return near.length ? [list("near", "Near matches", near, row)] : [];
  }
  const row = (p) => {
    const note = has("qvalue") ? `q ${number(net.qvalue[p])}` : `score ${number(score[t][p])}`;
    return element(
      "button",
      { value: p, onclick: () => select(p) },
      element("span", {}, edgeName(t, p)),
      element("small", {}, note),
    );
  };
  if (gene < 0) return [list("listed", "Edges, by score", listed, row)];
  return [
    ["regulators", "Regulators", target],
    ["targets", "Targets", source],
  ].map(([id, heading, end]) => {
    const own = listed.filter((p) => end[p] === gene);
    return list(id, `${heading} (${own.length})`, own, row);
  });
}

/** The selected pair in every interval. */
function showHistory() {
  const p = selected;
  for (const row of byId("edges").querySelectorAll("[value]")) row.ariaPressed = Number(row.value) === p;
  byId("history").hidden = p < 0;
  if (p < 0) return;
  const top = Math.max(...weight.map((w) => Math.abs(w[p])));
  const rows = data.intervals.map((_, t) => {
    const bar = element("div", {
      style: `width: ${(100 * Math.abs(weight[t][p])) / top}%; background: ${signColour(weight[t][p])}`,
    });
    const cells = [
      [`${data.times[t]} → ${data.times[t + 1]}`],
      [number(weight[t][p]), bar],
      [number(score[t][p])],
      has("confidence") && [number(net.confidence[t][p])],
      [called[t][p] ? "yes" : "no"],
    ];
    return element(
      "tr",
      { className: t === view.t ? "now" : "" },
      ...cells.filter(Boolean).map((cell) => element("td", {}, ...cell)),
    );
  });
  byId("edge").textContent = `${names[source[p]]} on ${names[target[p]]}`;
  byId("evidence").textContent = [
    has("qvalue") && `q = ${number(net.qvalue[p])}`,
    has("direction") && `direction ${number(net.direction[p])}${unsure(p) ? " (unsure)" : ""}`,
    net.confirmed[p] && "in the reference",
  ]
    .filter(Boolean)
    .join(", ");
  byId("rows").replaceChildren(...rows);
}

function paint() {
  const unnamed = drawNetwork(network, view, camera, selected);
  byId("unnamed").textContent = unnamed ? `Zoom in for ${count(unnamed, "more name")}` : "";
}

/** All but the lists, which keep their place through a selection or a change of size. */
function refresh() {
  view = readView();
  byId("status").textContent = status(view);
  byId("interval").textContent = data.intervals[view.t];
  byId("cutoff").textContent = view.limits.score;
  byId("all").disabled = view.gene === -1;
  showHistory();
  paint();
}

function layOut() {
  byId("legend").replaceChildren(drawLegend(document.body.clientWidth));
  room = Math.max(Math.floor((network.clientHeight - 2 * MARGIN.y) / ROW), 5);
  refresh();
}

function update() {
  byId("edges").replaceChildren(...lists(readView()));
  refresh();
}

function select(p) {
  selected = p;
  refresh();
}

function search(text) {
  byId("search").value = text;
  [camera, selected] = [HOME, -1];
  update();
}

function look(to) {
  camera = to;
  paint();
}

/** Zoom about a point, given from the middle of the picture. */
function zoom(factor, x = 0, y = 0) {
  const by = Math.min(Math.max(camera.zoom * factor, 0.5), 12) / camera.zoom;
  look({ zoom: camera.zoom * by, x: x + (camera.x - x) * by, y: y + (camera.y - y) * by });
}

network.onwheel = (event) => {
  event.preventDefault();
  const { x, y, width, height } = network.getBoundingClientRect();
  zoom(Math.exp(-event.deltaY / 500), event.clientX - x - width / 2, event.clientY - y - height / 2);
};

// A press is a drag once it moves, and otherwise a click on an edge, a gene or the background.
network.onpointerdown = (down) => {
  if (down.button) return;
  const [start, { pair, gene }] = [camera, down.target.closest("[data-pair], [data-gene]")?.dataset ?? {}];
  network.setPointerCapture(down.pointerId);
  network.onpointermove = ({ clientX, clientY }) => {
    const [dx, dy] = [clientX - down.clientX, clientY - down.clientY];
    if (camera !== start || Math.hypot(dx, dy) > 4) look({ ...start, x: start.x + dx, y: start.y + dy });
  };
  network.onpointerup = network.onpointercancel = ({ type }) => {
    network.onpointermove = network.onpointerup = network.onpointercancel = null;
    if (camera !== start || type === "pointercancel") return;
    if (gene) search(names[gene]);
    else select(Number(pair ?? -1));
  };
};

for (const id of ["time", ...Object.keys(LIMITS)]) byId(id).oninput = update;
byId("search").oninput = (event) => search(event.target.value);
byId("all").onclick = () => search("");
byId("fit").onclick = () => look(HOME);
byId("closer").onclick = () => zoom(1.4);
byId("further").onclick = () => zoom(1 / 1.4);
byId("dismiss").onclick = () => select(-1);
byId("png").onclick = () => savePng(caption());
byId("svg").onclick = () => saveSvg(caption());
byId("csv").onclick = () => saveCsv(view);
onkeydown = (event) => {
  if (event.key === "Escape") select(-1);
};
// A notebook may lay the frame out after it has loaded, and with no resize event.
new ResizeObserver(layOut).observe(document.body);

for (const node of document.querySelectorAll("[data-needs]")) node.hidden = !has(node.dataset.needs);
for (const value of names) byId("genes").append(element("option", { value }));
byId("time").max = data.intervals.length - 1;
layOut();
update();
