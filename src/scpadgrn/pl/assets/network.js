// The network that the page holds, and the part of it that the controls ask for. Genes and pairs are positions.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { names, colours } = data;

function unpack({ type, bytes, columns }) {
  const Type = { bool: Uint8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array }[type];
  const flat = new Type(Uint8Array.from(atob(bytes), (c) => c.charCodeAt(0)).buffer);
  return columns === null ? flat : data.intervals.map((_, t) => flat.subarray(t * columns, (t + 1) * columns));
}

// A fit may lack qvalue, direction, confidence and shade.
const net = Object.fromEntries(Object.entries(data.arrays).map(([name, array]) => [name, unpack(array)]));
const { source, target, weight, score, called, degree } = net;
const pairs = [...source.keys()];
const largest = (rows) => rows.reduce((top, row) => row.reduce((a, b) => Math.max(a, b), top), 0);
const scores = Float32Array.from(
  called.flatMap((row, t) => pairs.filter((p) => row[p]).map((p) => score[t][p])),
).sort();
const topScore = scores.at(-1) || 1;
const topDegree = largest(degree) || 1;
const has = (name) => (["confirmed", "marked"].includes(name) ? net[name].includes(1) : name in net);
const unsure = (p) => net.direction?.[p] < data.sure;
function number(value) {
  const short = Number(value.toPrecision(3));
  if (Number.isNaN(value)) return "–";
  return short && Math.abs(short) < 0.001 ? short.toExponential() : String(short);
}
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** The score at a place on the slider, from 0 to 1. Each step keeps the same share of the edges that are left. */
function scoreAt(place) {
  if (!place || !scores.length) return 0;
  const value = scores[scores.length - Math.round(scores.length ** (1 - place))];
  const unit = 10 ** (Math.floor(Math.log10(value || 1)) - 2);
  return Number((Math.floor(value / unit) * unit).toPrecision(3)); // rounded down, so the cut-off is the number shown
}

/** Whether a pair is called in an interval, within the limits. A limit of NaN is none. */
function passes(t, p, limits) {
  const fails =
    score[t][p] < Math.fround(limits.score) ||
    net.confidence?.[t][p] < Math.fround(limits.confidence) ||
    net.qvalue?.[p] > limits.qvalue ||
    net.direction?.[p] < limits.direction;
  return called[t][p] && !fails;
}

/** The gene with this name, or the only one that has it in another case; otherwise undefined. */
function findGene(text) {
  const named = (test) => [...names.keys()].filter((gene) => test(names[gene]));
  const wanted = text.trim();
  const tests = [
    (name) => name === text,
    (name) => name === wanted,
    (name) => name.toLowerCase() === wanted.toLowerCase(),
  ];
  return tests.map(named).find((found) => found.length === 1)?.[0];
}

/** Names that contain the text or are a slip or two from it, the nearest first. */
function nearMatches(text) {
  const wanted = text.trim().toLowerCase();
  return names
    .map((name) => ({
      name,
      within: name.toLowerCase().includes(wanted),
      slips: editDistance(wanted, name.toLowerCase()),
    }))
    .filter(({ within, slips }) => within || slips <= Math.min(2, wanted.length / 2))
    .sort((a, b) => b.within - a.within || a.slips - b.slips)
    .slice(0, 12)
    .map(({ name }) => name);
}

function editDistance(a, b) {
  let row = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + (a[i] !== b[j])));
    row = next;
  }
  return row[b.length];
}

// A scene has `nodes`, each a gene with x and y from −1 to 1, and `links`, each a pair with its two nodes.
// It is the same in every interval, so that an edge comes and goes only with its call.

function overviewScene() {
  const nodes = new Map(data.places.map(([gene, x, y]) => [gene, { gene, x, y }]));
  const links = pairs
    .filter((p) => net.overview[p])
    .map((p) => ({ p, from: nodes.get(source[p]), to: nodes.get(target[p]) }));
  return { nodes: [...nodes.values()], links };
}

/** A gene between its regulators, on the left, and its targets: the best `rows` of each, and the selected pair. */
function geneScene(gene, limits, rows, selected) {
  const best = (p) => Math.max(...called.map((_, t) => (passes(t, p, limits) ? score[t][p] : -1)));
  const centre = { gene, x: 0, y: 0, centre: true };
  const side = (near, far, x) => {
    const ranked = pairs
      .filter((p) => near[p] === gene)
      .map((p) => [best(p), p])
      .filter(([top]) => top >= 0);
    const all = ranked.sort((a, b) => b[0] - a[0]).map(([, p]) => p);
    const kept = all.slice(0, rows);
    if (all.indexOf(selected) >= rows) kept[rows - 1] = selected;
    const step = 2 / Math.max(kept.length - 1, rows / 2.5);
    return kept.map((p, i) => ({ gene: far[p], p, x, y: (i - (kept.length - 1) / 2) * step, side: x }));
  };
  const [regulators, targets] = [side(target, source, -1), side(source, target, 1)];
  centre.rows = Math.max(regulators.length, targets.length);
  const links = [
    ...regulators.map((node) => ({ p: node.p, from: node, to: centre })),
    ...targets.map((node) => ({ p: node.p, from: centre, to: node })),
  ];
  return { nodes: [centre, ...regulators, ...targets], links };
}
