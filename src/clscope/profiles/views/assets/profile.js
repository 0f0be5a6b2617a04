"use strict";
/* The data of a profile's page, its figures as text, and the way between its views. */
const h = clscope.element;
const byId = (id) => document.getElementById(id);

const profile = {
  ...clscope.data("profile"),
  /* Each view adds itself here: a function that shows the numbers in the address after its name. */
  views: {},
  /* What else is known about a source line. A profile of kernels replaces this. */
  lineFacts: { of: () => null, headings: () => [], cells: () => [], below: () => [], details: () => [] },

  number: (value) => value.toLocaleString("en-US", { maximumFractionDigits: 0 }),
  fraction: (samples) => (profile.total ? samples / profile.total : 0),
  share: (samples) => `${(100 * profile.fraction(samples)).toFixed(1)}%`,
  called: (f) => (f.calls === null ? "–" : profile.number(f.calls)),
  time(samples) {
    const value = samples * profile.period;
    if (!profile.period) return "–";
    if (profile.unit !== "seconds") return `${profile.number(value)} ${profile.unit}`;
    return `${value.toFixed(Math.min(6, Math.max(2, Math.ceil(-Math.log10(profile.period) - 1e-9))))} s`;
  },
  contains: (text, query) => text.toLowerCase().includes(query.trim().toLowerCase()),
  matchesName: (f, query) => profile.contains(`${f.name} ${f.full} ${profile.files[f.file].name}`, query),
  /* A label in a function's code, or a function that was inlined into it, by which a search finds it. */
  innerName: (f, query) => (profile.matchesName(f, query) ? undefined : f.innerNames.find((name) => profile.contains(name, query))),
  matches: (f, query) => profile.matchesName(f, query) || profile.innerName(f, query) !== undefined,
  hasCode: (f) => f.code.length > 0 || f.lines.length > 0,

  /* Of a long name, the end of the part before its parameters says the most. */
  shortened(name, longest) {
    if (name.length <= longest) return name;
    let bare = name.replace(/(?<!operator)\((?!anonymous).*/, "").replaceAll("<...>", "");
    while (bare.length > longest && bare.includes("::")) bare = bare.slice(bare.indexOf("::") + 2);
    return bare.length > longest ? `${bare.slice(0, longest - 1)}…` : bare;
  },

  /* A row for a list of functions. */
  entry: (name, figure, samples, attributes) =>
    h("a", { class: "entry", title: name, tabindex: 0, style: `--share: ${profile.fraction(samples)}`, ...attributes },
      h("span", { class: "clip" }, profile.shortened(name, 25)), h("span", {}, figure)),

  /* The view and what it shows are kept in the address, so Back works and a link can be sent. */
  go(...parts) {
    clscope.pushAddress(`#${parts.join("/")}`);
    profile.route();
  },
  route() {
    let [view, ...numbers] = location.hash.slice(1).split("/");
    if (!Object.hasOwn(profile.views, view)) view = profile.firstView();
    for (const tab of document.querySelectorAll("[data-view]")) {
      tab.setAttribute("aria-selected", tab.dataset.view === view);
      byId(`${tab.dataset.view}-view`).hidden = tab.dataset.view !== view;
    }
    profile.views[view](...numbers.map(Number));
  },
  firstView() {
    if (byId("changes")) return "flat";
    if (profile.views.graph) return "graph";
    return profile.functions.some(profile.hasCode) ? "source" : "flat";
  },
  /* To a line in the function where it is hottest; with no line, to the hottest of the kernel. */
  follow({ kernel, path, line }) {
    const file = profile.files.findIndex((each) => each.path === path);
    const weight = (f) => {
      const sampled = f.lines.find((each) => each[0] === file && each[1] === Number(line));
      const isThere = f.code.some((each) => profile.stacks[each[4]].some((at) => at[0] === file && at[1] === Number(line)));
      return sampled ? 3 + sampled[2] : isThere ? 2 : Number(f.kind === "kernel");
    };
    const candidates = profile.functions.filter((f) => profile.hasCode(f) && (!kernel || f.kernel === kernel));
    const [best] = candidates.map((f) => [weight(f), f]).sort((a, b) => b[0] - a[0]);
    if (best) profile.go("source", best[1].index, file, line);
  },
  start() {
    document.querySelectorAll("table.sortable").forEach(clscope.sortable);
    for (const anchor of document.querySelectorAll("a[data-line]")) {
      anchor.addEventListener("click", () => profile.follow(anchor.dataset));
    }
    for (const tab of document.querySelectorAll("[data-view]")) {
      tab.addEventListener("click", () => profile.go(tab.dataset.view));
    }
    document.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target.matches("a:not([href]), .node, .cluster text")) {
        event.target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
      }
    });
    addEventListener("popstate", profile.route);
    profile.route();
    /* The source's file is not among these, since the address has it. */
    clscope.remember("flat-search", "source-search", "show-assembly", "show-bytes", "graph-threshold", "graph-cluster", "graph-size", "graph-search");
  },
};

profile.functions.forEach((f, index) => {
  const innerNames = [...f.code.map((instruction) => instruction[5]).filter(Boolean), ...f.inlined.map(([name]) => name)];
  Object.assign(f, { index, total: f.samples + f.inherited, callers: [], callees: [], innerNames });
});
profile.calls = profile.calls.map(([from, to, count, samples]) => {
  const call = { caller: profile.functions[from], callee: profile.functions[to], count, samples };
  call.caller.callees.push(call);
  call.callee.callers.push(call);
  return call;
});
