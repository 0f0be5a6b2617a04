"use strict";
/* The call graph: chooses the boxes, has dagre place them, and draws them. */
(() => {
  /* Past these, a picture is neither quick to lay out nor of use to read. */
  const MOST_BOXES = 60;
  const BOXES_AT_FIRST = 24;
  const MOST_ARROWS = 130;
  const LONGEST_NAME = 34;
  const [svg, drawing] = [byId("graph"), byId("graph-drawing")];
  const folded = new Set();
  const camera = { x: 0, y: 0, scale: 1 };
  let [selected, focus, boxes, arrows, extent] = [null, null, [], [], null];

  const query = () => byId("graph-search").value.trim();
  const byTotal = (a, b) => b.total - a.total || a.index - b.index;

  function clusterOf(f) {
    const file = profile.files[f.file];
    const by = byId("graph-cluster").value;
    if (!by || f.kind === "overhead" || f.kind === "outside") return null;
    if (by === "file") return file.name ? { key: file.path, name: file.name } : null;
    return { key: file.folder, name: file.folder.split("/").slice(-2).join("/") || "libraries without sources" };
  }

  /* The functions that `start` reaches by calls in one direction, with their distances. */
  function reach(start, calls, end, distances) {
    const seen = new Map([[start, 0]]);
    for (const [f, distance] of seen) {
      distances.set(f, Math.min(distance, distances.get(f) ?? distance));
      for (const call of f[calls]) if (!seen.has(call[end])) seen.set(call[end], distance + 1);
    }
  }

  function chooseFunctions() {
    const least = (profile.total * byId("graph-threshold").value) / 100;
    const distances = new Map();
    if (focus) {
      reach(focus, "callers", "caller", distances);
      reach(focus, "callees", "callee", distances);
    }
    const pool = focus ? [...distances.keys()] : profile.functions;
    const near = (f) => Math.min(distances.get(f) ?? 2, 2);
    return pool.filter((f) => f === focus || f.total >= least).sort((a, b) => near(a) - near(b) || byTotal(a, b));
  }

  function chooseBoxes(functions) {
    const byKey = new Map();
    const boxOf = new Map();
    for (const f of functions) {
      const cluster = clusterOf(f);
      const isFolded = cluster !== null && folded.has(cluster.key);
      const key = isFolded ? `c${cluster.key}` : `f${f.index}`;
      if (!byKey.has(key)) {
        if (byKey.size === MOST_BOXES) continue;
        byKey.set(key, { id: `n${byKey.size}`, cluster, isFolded, members: [], samples: 0, total: 0, name: isFolded ? cluster.name : f.name });
      }
      const box = byKey.get(key);
      box.members.push(f);
      box.samples += f.samples;
      box.total = Math.max(box.total, f.total, box.samples);
      boxOf.set(f, box);
    }
    return [[...byKey.values()], boxOf];
  }

  function chooseArrows(boxOf) {
    const merged = new Map();
    for (const call of profile.calls) {
      const [from, to] = [boxOf.get(call.caller), boxOf.get(call.callee)];
      if (!from || !to || (from === to && from.isFolded)) continue;
      const key = `${from.id} ${to.id}`;
      const isCircular = from === to || (call.caller.cycle > 0 && call.caller.cycle === call.callee.cycle);
      if (!merged.has(key)) merged.set(key, { from, to, count: 0, samples: 0, isCircular });
      merged.get(key).count += call.count;
      merged.get(key).samples += call.samples;
    }
    /* Each box keeps its heaviest caller, so that thinning leaves nothing adrift. */
    const all = [...merged.values()].sort((a, b) => b.samples - a.samples || b.count - a.count);
    const reached = new Set();
    const first = new Set(all.filter(({ from, to }) => from !== to && !reached.has(to) && reached.add(to)));
    return [[...first, ...all.filter((arrow) => !first.has(arrow))].slice(0, MOST_ARROWS), all.length];
  }

  function measure(box) {
    const by = byId("graph-size").value;
    box.label = profile.shortened(box.name, LONGEST_NAME);
    const wide = Math.sqrt(profile.fraction(by === "samples" ? box.samples : box.total));
    const tall = Math.sqrt(profile.fraction(by === "total" ? box.total : box.samples));
    box.width = Math.max(box.label.length * 7.3 + 18, 116 + 150 * wide);
    box.height = 42 + 80 * tall;
  }

  function place(withClusters) {
    const graph = new dagre.graphlib.Graph({ compound: true });
    graph.setGraph({ nodesep: 18, edgesep: 16, ranksep: 44, marginx: 20, marginy: 20, rankdir: "LR" });
    const clusters = new Map();
    for (const box of boxes) {
      graph.setNode(box.id, box);
      if (!withClusters || !box.cluster || box.isFolded) continue;
      if (!clusters.has(box.cluster.key)) {
        clusters.set(box.cluster.key, { ...box.cluster, id: `c${clusters.size}`, boxes: [] });
        graph.setNode(clusters.get(box.cluster.key).id, {});
      }
      clusters.get(box.cluster.key).boxes.push(box);
      graph.setParent(box.id, clusters.get(box.cluster.key).id);
    }
    for (const arrow of arrows.filter(({ from, to }) => from !== to)) {
      Object.assign(arrow, { width: profile.number(arrow.count).length * 6.5, height: 12, labelpos: "c" });
      graph.setEdge(arrow.from.id, arrow.to.id, arrow);
    }
    dagre.layout(graph);
    if (boxes.some((box) => !Number.isFinite(box.x + box.y))) throw new RangeError("no layout");
    return [...clusters.values()];
  }

  function drawCluster(cluster) {
    const edge = (pick, side) => pick(...cluster.boxes.map(side));
    const [x, y] = [edge(Math.min, (b) => b.x - b.width / 2) - 12, edge(Math.min, (b) => b.y - b.height / 2) - 24];
    const width = edge(Math.max, (b) => b.x + b.width / 2) + 12 - x;
    const height = edge(Math.max, (b) => b.y + b.height / 2) + 10 - y;
    const fold = () => {
      folded.add(cluster.key);
      draw();
    };
    return h("svg:g", { class: "cluster" }, h("svg:rect", { x, y, width, height, rx: 10 }),
      h("svg:text", { x: x + 12, y: y + 16, tabindex: 0, role: "button", onclick: fold }, `▾ ${cluster.name}`, h("svg:title", {}, `Fold ${cluster.key} into one box`)));
  }

  /* From the side of one box to the side of the next, level at both ends, through dagre's bends. */
  function route({ from, to, points }) {
    const bends = points.slice(1, -1);
    const port = (box, toward) => ({
      x: box.x + (Math.sign(toward.x - box.x) * box.width) / 2,
      y: box.y + Math.max(-0.35 * box.height, Math.min(0.35 * box.height, (toward.y - box.y) / 8)),
    });
    const stops = [port(from, bends[0]), ...bends, port(to, bends.at(-1))];
    return stops.map((p, i) => {
      if (i === 0) return `M${p.x} ${p.y}`;
      const middle = (stops[i - 1].x + p.x) / 2;
      return `C${middle} ${stops[i - 1].y} ${middle} ${p.y} ${p.x} ${p.y}`;
    }).join("");
  }

  function drawArrow(arrow) {
    const { from, to } = arrow;
    const [right, top] = [from.x + from.width / 2, from.y - from.height / 2];
    const d = from === to ? `M${right} ${top + 8}c30 -6 30 30 0 24` : route(arrow);
    const label = from === to ? { x: right + 28, y: top + 24, style: "text-anchor: start" } : { x: arrow.x, y: arrow.y - 6 };
    const estimate = arrow.isCircular ? "recursive" : `about ${profile.share(arrow.samples)} of the time`;
    arrow.element = h("svg:g", { class: arrow.isCircular ? "edge circular" : "edge" },
      h("svg:title", {}, `${from.name} → ${to.name}\n${profile.number(arrow.count)} calls, ${estimate}`),
      h("svg:path", { d, "stroke-width": 1 + 3 * Math.sqrt(profile.fraction(arrow.samples)) }),
      h("svg:text", label, profile.number(arrow.count)));
    return arrow.element;
  }

  function drawBox(box, hottest) {
    const { x, y, width, height, members } = box;
    const figures = box.isFolded
      ? `${profile.share(box.samples)} in ${members.length}`
      : profile.share(box.samples) + (members[0].inherited ? ` · ~${profile.share(box.total)}` : "");
    const open = () => profile.hasCode(members[0]) && profile.go("source", members[0].index);
    const click = () => (box.isFolded ? folded.delete(box.cluster.key) && draw() : select(members[0]));
    box.element = h("svg:g", {
      class: box.isFolded ? "node folded" : "node", tabindex: 0, role: "button",
      style: `--heat-share: ${box.samples / hottest}`, onclick: click, ondblclick: open,
    }, h("svg:title", {}, box.name), h("svg:rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 6 }),
      h("svg:text", { x, y: y - 3 }, box.label), h("svg:text", { x, y: y + 13, class: "figures" }, figures));
    return box.element;
  }

  function draw() {
    const functions = chooseFunctions();
    let boxOf, arrowCount;
    [boxes, boxOf] = chooseBoxes(functions);
    [arrows, arrowCount] = chooseArrows(boxOf);
    boxes.forEach(measure);
    let clusters = [];
    let status = `${profile.number(boxOf.size)} of ${profile.number(profile.functions.length)} functions`;
    if (boxOf.size < functions.length) status += ": search for the others, or fold a cluster";
    if (arrows.length < arrowCount) status += `; the ${arrows.length} heaviest of their ${arrowCount} arrows`;
    try {
      if (boxes.length) clusters = place(true);
    } catch {
      place(false); /* dagre gives up on a few clustered graphs */
      status += "; these could not be clustered";
    }
    const hottest = Math.max(1, ...boxes.map((box) => box.samples));
    drawing.replaceChildren(...clusters.map(drawCluster), ...arrows.map(drawArrow), ...boxes.map((box) => drawBox(box, hottest)));
    byId("graph-status").textContent = status;
    byId("graph-legend").textContent = {
      both: "Height is time in the function; width adds an estimate (~) of its callees'.",
      samples: "Size is time in the function.",
      total: "Size is time in the function and, by estimate (~), its callees.",
    }[byId("graph-size").value] + " Arrows count calls.";
    byId("graph-reset").hidden = !focus && !folded.size;
    extent = drawing.getBBox();
    fit();
    mark();
  }

  function mark() {
    svg.classList.toggle("searching", query() !== "");
    for (const { element, members } of boxes) {
      element.classList.toggle("lit", members.includes(selected));
      element.classList.toggle("found", query() !== "" && members.some((f) => profile.matches(f, query())));
    }
    for (const { element, from, to } of arrows) {
      element.classList.toggle("lit", from.members.includes(selected) || to.members.includes(selected));
    }
  }

  function describe(f) {
    const fact = (title, value) => h("div", {}, h("dt", {}, title), h("dd", {}, value));
    const list = (title, calls, end) => calls.length > 0 && [
      h("h3", {}, title),
      ...[...calls].sort((a, b) => b.samples - a.samples || b.count - a.count).slice(0, 100).map((call) =>
        profile.entry(call[end].name, `${profile.number(call.count)}×${call.samples ? `  ~${profile.share(call.samples)}` : ""}`,
          call.samples, { onclick: () => visit(call[end]) })),
    ];
    const narrow = () => {
      focus = f;
      draw();
    };
    byId("graph-details").replaceChildren(h("div", {},
      h("h2", { title: f.full }, f.name),
      h("p", { class: "muted small" }, profile.files[f.file].name + (f.line ? `:${f.line}` : "")),
      h("dl", { class: "facts" }, fact("Self", profile.share(f.samples)), fact("Samples", profile.number(f.samples)),
        fact("~Total", profile.share(f.total)), fact("Calls", profile.called(f))),
      h("p", { class: "actions" },
        profile.hasCode(f) && h("button", { onclick: () => profile.go("source", f.index) }, "Source and disassembly"),
        h("button", { onclick: narrow, title: "Show only what calls it and what it calls" }, "Focus")),
      list("Called by", f.callers, "caller"), list("Calls", f.callees, "callee")));
  }

  function select(f) {
    selected = f;
    if (!byId("graph-view").hidden) clscope.replaceAddress(`#graph/${f.index}`);
    describe(f);
    mark();
  }

  /* Selects a function and brings it into view, even if the filters had left it out. */
  function visit(f) {
    const find = () => boxes.find((box) => box.members.includes(f));
    if (!find()) {
      focus = f;
      draw();
    }
    const { width, height } = svg.getBoundingClientRect();
    const [x, y] = [camera.x + find().x * camera.scale, camera.y + find().y * camera.scale];
    if (camera.scale < 0.55 || x < 0 || y < 0 || x > width || y > height) {
      const scale = Math.max(camera.scale, 0.75);
      /* Centres the box, but leaves no empty margin while there is more graph to show. */
      const offset = (room, centre, start, length) => {
        const [first, last] = [20 - start * scale, room - 20 - (start + length) * scale];
        return first < last ? (first + last) / 2 : Math.max(last, Math.min(first, room / 2 - centre * scale));
      };
      look({ scale, x: offset(width, find().x, extent.x, extent.width), y: offset(height, find().y, extent.y, extent.height) });
    }
    select(f);
  }

  function search() {
    mark();
    if (!query()) return selected && describe(selected);
    const found = profile.functions.filter((f) => profile.matches(f, query())).sort(byTotal);
    byId("graph-details").replaceChildren(h("h3", {}, `${profile.number(found.length)} found`),
      ...found.slice(0, 100).map((f) => {
        const inner = profile.innerName(f, query());
        return profile.entry(inner ? `${inner} in ${f.name}` : f.name, `~${profile.share(f.total)}`, f.total, { onclick: () => visit(f) });
      }));
  }

  function look(view) {
    Object.assign(camera, view);
    drawing.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
  }

  function fit() {
    const { width, height } = svg.getBoundingClientRect();
    if (!width || !height) return;
    const scale = Math.min(1.25, width / (extent.width + 40), height / (extent.height + 40));
    look({ scale, x: width / 2 - (extent.x + extent.width / 2) * scale, y: height / 2 - (extent.y + extent.height / 2) * scale });
  }

  function zoom(factor, event) {
    const frame = svg.getBoundingClientRect();
    const [x, y] = event ? [event.clientX - frame.x, event.clientY - frame.y] : [frame.width / 2, frame.height / 2];
    const scale = Math.min(4, Math.max(0.03, camera.scale * factor));
    look({ scale, x: x - ((x - camera.x) * scale) / camera.scale, y: y - ((y - camera.y) * scale) / camera.scale });
  }

  svg.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event);
  }, { passive: false });
  let grip = null;
  svg.addEventListener("pointerdown", (event) => (grip = { x: event.clientX - camera.x, y: event.clientY - camera.y }));
  addEventListener("pointerup", () => (grip = null));
  addEventListener("pointermove", (event) => grip && look({ x: event.clientX - grip.x, y: event.clientY - grip.y }));
  byId("zoom-in").addEventListener("click", () => zoom(1.3));
  byId("zoom-out").addEventListener("click", () => zoom(1 / 1.3));
  byId("zoom-fit").addEventListener("click", fit);
  byId("graph-search").addEventListener("input", search);
  byId("graph-search").addEventListener("keydown", (event) => {
    if (event.key === "Enter" && query()) byId("graph-details").querySelector(".entry")?.click();
  });
  let isThresholdChosen = false;
  byId("graph-threshold").addEventListener("change", () => (isThresholdChosen = true));
  /* A hidden graph cannot be measured, so it is drawn when it is next shown. */
  const redraw = () => (byId("graph-view").hidden ? (extent = null) : draw());
  for (const id of ["graph-threshold", "graph-cluster", "graph-size"]) byId(id).addEventListener("change", redraw);
  byId("graph-reset").addEventListener("click", () => {
    focus = null;
    folded.clear();
    draw();
  });

  profile.views.graph = (index) => {
    if (!extent) {
      const [threshold, { functions, total }] = [byId("graph-threshold"), profile];
      const passing = ({ value }) => functions.filter((f) => f.total >= (total * value) / 100).length;
      for (const option of isThresholdChosen ? [] : threshold.options) {
        if (passing(threshold) > BOXES_AT_FIRST && passing(option) >= BOXES_AT_FIRST / 3) threshold.value = option.value;
      }
      draw();
    }
    const hottest = boxes.map((box) => box.members[0]).filter((f) => f.kind !== "overhead").sort((a, b) => a.index - b.index)[0];
    visit(profile.functions[index] ?? selected ?? hottest ?? profile.functions[0]);
  };
})();
