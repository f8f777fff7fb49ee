// The page of pl.explore. Users' text is only ever set as textContent or drawn on the canvas.
"use strict";

const AROUND = 40; // edges of a searched gene on show in an interval
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { names, colours } = data;
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
const source = unpack(data.source, Int32Array);
const target = unpack(data.target, Int32Array);
const confirmed = unpack(data.confirmed, Uint8Array);
const pairs = [...source.keys()];
const byInterval = (array) => data.intervals.map((_, t) => array.subarray(t * pairs.length, (t + 1) * pairs.length));
const weight = byInterval(unpack(data.weight, Float32Array));
const score = byInterval(unpack(data.score, Float32Array));
const called = byInterval(unpack(data.called, Uint8Array));
const overview = byInterval(unpack(data.overview, Uint8Array));

const number = (value) => String(Number(value.toPrecision(3)));
const colour = (value) => (value > 0 ? colours.activation : colours.repression);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

const cy = cytoscape({
  container: byId("network"),
  style: [
    {
      selector: "node",
      style: {
        label: "data(name)",
        width: "data(size)",
        height: "data(size)",
        "background-color": (node) => (data.marked[node.data("gene")] ? colours.accent : colours.neutral),
        "border-width": 1,
        "border-color": "#444",
        "font-size": 17,
        "text-margin-y": -9,
        "text-outline-color": "white",
        "text-outline-width": 2,
      },
    },
    { selector: "node[!active]", style: { opacity: 0.25 } },
    {
      selector: "node[?searched]", // holds its name, and grows to make room for the heads
      style: { width: "data(searched)", height: "data(searched)", opacity: 1, "text-valign": "center", "text-margin-y": 0 },
    },
    {
      selector: "edge",
      style: {
        width: 1.5,
        "curve-style": "bezier",
        "control-point-step-size": 25,
        "line-color": "data(colour)",
        "target-arrow-color": "data(colour)",
        "target-arrow-shape": "data(head)",
        "target-distance-from-node": 2,
        "arrow-scale": 1.25,
      },
    },
    {
      selector: "edge[?confirmed]",
      style: { "underlay-color": colours.confirmed, "underlay-opacity": 1, "underlay-padding": 4 },
    },
    { selector: "edge:selected", style: { width: 5 } },
  ],
});

/** Bring all into view, without blowing a small network up. */
function fit() {
  cy.maxZoom(1).fit(undefined, 25).maxZoom(4);
}

let view; // each interval's edges on show, best first; each interval's total; and all their scores, rising
let selected = -1;

/** Put one gene's edges on show, or with gene −1 the overview. Genes then keep their places through time. */
function show(gene) {
  const own = gene < 0 ? pairs : pairs.filter((p) => source[p] === gene || target[p] === gene);
  const calls = called.map((calls, t) => own.filter((p) => (gene < 0 ? overview[t][p] : calls[p])));
  const edges = calls.map((list, t) =>
    list.toSorted((a, b) => score[t][b] - score[t][a]).slice(0, gene < 0 ? undefined : AROUND),
  );
  const scores = edges.flatMap((list, t) => list.map((p) => score[t][p])).sort((a, b) => a - b);
  view = { gene, edges, scores, totals: gene < 0 ? data.totals : calls.map((list) => list.length) };

  const places = Object.entries(gene < 0 ? data.places : around(gene, edges.flat()));
  const radius = 150 + 35 * Math.sqrt(places.length);
  const width = 50 + 2 * Math.max(...edges.map((list) => list.length));
  cy.elements().remove();
  cy.add(
    places.map(([g, [x, y]]) => ({
      data: { id: `g${g}`, gene: Number(g), name: names[g], size: 20, searched: Number(g) === gene ? width : 0 },
      position: { x: radius * x, y: -radius * y },
    })),
  );
  fit();
  draw();
}

/** A gene in the middle of its neighbours, which stand on a sunflower with a hollow centre. */
function around(gene, edges) {
  const others = [...new Set(edges.map((p) => source[p] + target[p] - gene))];
  const place = (i) => [Math.cos, Math.sin].map((f) => f(2.39996 * i) * Math.sqrt(0.25 + (0.75 * i) / others.length));
  return Object.fromEntries([[gene, [0, 0]], ...others.map((other, i) => [other, place(i)])]);
}

function draw() {
  const t = byId("time").valueAsNumber;
  const cutoff = view.scores[Math.floor(((view.scores.length - 1) * byId("score").valueAsNumber) / 100)] ?? 0;
  const shown = view.edges[t].filter((p) => score[t][p] >= cutoff);
  const degree = new Int32Array(names.length);
  for (const p of pairs) if (called[t][p]) for (const gene of [source[p], target[p]]) degree[gene]++;
  const top = degree.reduce((a, b) => Math.max(a, b), 1);

  cy.batch(() => {
    cy.edges().remove();
    cy.add(
      shown.map((p) => ({
        selected: p === selected,
        data: {
          id: `e${p}`,
          pair: p,
          source: `g${source[p]}`,
          target: `g${target[p]}`,
          colour: colour(weight[t][p]),
          head: weight[t][p] > 0 ? "triangle" : "tee",
          confirmed: confirmed[p],
        },
      })),
    );
    cy.nodes().forEach((node) => {
      node.data({ size: 28 * Math.sqrt(0.1 + (0.9 * degree[node.data("gene")]) / top), active: node.degree() });
    });
  });

  const total = view.totals[t];
  const count = shown.length < total ? `Strongest ${shown.length} of ${total.toLocaleString("en")}` : total;
  const whose = view.gene < 0 ? "" : ` of ${names[view.gene]}${data.heldAll ? "" : " that this page holds"}`;
  byId("status").textContent = `${count} ${total === 1 ? "edge" : "edges"}${whose}`;
  byId("interval").textContent = data.intervals[t];
  byId("cutoff").textContent = number(cutoff);
  const button = (p) =>
    element("button", {
      textContent: `${names[source[p]]} ${weight[t][p] > 0 ? "→" : "⊣"} ${names[target[p]]}`,
      onclick: () => select(p),
    });
  byId("edges").replaceChildren(...shown.map(button));
  if (selected >= 0) select(selected);
}

/** Show a pair's weight and score in every interval. */
function select(p) {
  selected = p;
  cy.edges().unselect();
  cy.getElementById(`e${p}`).select();
  const top = Math.max(...weight.map((w) => Math.abs(w[p])));
  const rows = data.intervals.map((interval, t) => {
    const row = element("tr", { className: t === byId("time").valueAsNumber ? "now" : "" });
    const texts = [interval, number(weight[t][p]), "", number(score[t][p]), called[t][p] ? "yes" : "no"];
    row.append(...texts.map((textContent) => element("td", { textContent })));
    const style = `width: ${(40 * Math.abs(weight[t][p])) / top}px; background: ${colour(weight[t][p])}`;
    row.children[2].append(element("div", { style }));
    return row;
  });
  byId("edge").textContent = `${names[source[p]]} on ${names[target[p]]}${confirmed[p] ? " (in the reference)" : ""}`;
  byId("rows").replaceChildren(...rows);
  byId("rows").parentElement.hidden = false;
}

/** The exact name, else one in another case, else the first that starts with or contains the text. */
function search() {
  const text = byId("search").value.trim();
  const lower = text.toLowerCase();
  const tests = [
    (name) => name === text,
    (name) => name.toLowerCase() === lower,
    (name) => name.toLowerCase().startsWith(lower),
    (name) => name.toLowerCase().includes(lower),
  ];
  const gene = text ? tests.map((test) => names.findIndex(test)).find((found) => found >= 0) : -1;
  if (gene === undefined) byId("status").textContent = `No gene matches “${text}”`;
  else show(gene);
}

for (const [name, value] of Object.entries(colours)) document.body.style.setProperty(`--${name}`, value);
byId("key-confirmed").hidden = !confirmed.includes(1);
byId("key-marked").hidden = !data.marked.includes(true);
for (const value of names) byId("genes").append(element("option", { value }));
byId("time").max = data.intervals.length - 1;
byId("time").oninput = byId("score").oninput = draw;
byId("search").oninput = search;
cy.on("tap", "edge", (event) => select(event.target.data("pair")));
cy.on("tap", "node", (event) => {
  byId("search").value = event.target.data("name");
  search();
});
cy.on("resize", fit); // a notebook may lay the frame out after it has loaded
show(-1);
