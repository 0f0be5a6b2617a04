"use strict";
/* The flat profile. It sorts the data rather than the rows, as only the first rows are drawn. */
(() => {
  profile.views.flat = () => {};
  if (!byId("flat")) return;
  const PAGE = 200;
  const hasRanks = profile.ranks.length > 1;
  const imbalance = (f) => (f.spread ? (f.spread[1] * profile.ranks.length) / f.samples : 0);
  const link = (f) =>
    profile.hasCode(f) ? h("a", { tabindex: 0, title: f.full, onclick: () => profile.go("source", f.index) }, f.name) : f.name;
  const columns = [
    { title: "Function", style: "name mono", key: (f) => f.name, show: link },
    { title: "Self", style: "number share", key: (f) => f.samples, show: (f) => profile.share(f.samples) },
    profile.period && { title: "Time", style: "number", key: (f) => f.samples, show: (f) => profile.time(f.samples) },
    { title: "Samples", style: "number", key: (f) => f.samples, show: (f) => profile.number(f.samples) },
    { title: "Calls", style: "number", key: (f) => f.calls, show: profile.called },
    profile.calls.length && { title: "~Total", style: "number", key: (f) => f.total, show: (f) => profile.share(f.total) },
    hasRanks && {
      title: "In a rank", style: "number", key: (f) => f.spread?.[1] ?? 0,
      show: (f) => f.spread && `${profile.number(f.spread[0])} to ${profile.number(f.spread[1])}`,
    },
    hasRanks && {
      title: "Max/mean", style: "number", key: imbalance,
      show: (f) => f.spread && h("span", { title: `most in ${profile.ranks[f.spread[2]][0]}` }, imbalance(f).toFixed(2)),
    },
    { title: "File", style: "muted", key: (f) => profile.files[f.file].name, show: (f) => profile.files[f.file].name },
  ].filter(Boolean);
  const isNumeric = (column) => column.style.includes("number");
  const table = byId("flat");
  let order = { column: columns[1], descending: true };
  let limit = PAGE;

  function draw() {
    const { column, descending } = order;
    const compare = isNumeric(column) ? (a, b) => a - b : (a, b) => a.localeCompare(b);
    const isMissing = (f) => column.key(f) === null;
    const rows = profile.functions
      .filter((f) => profile.matches(f, byId("flat-search").value))
      .sort((a, b) => isMissing(a) - isMissing(b) || compare(column.key(a), column.key(b)) * (descending ? -1 : 1));
    columns.forEach((each) => each.heading.removeAttribute("aria-sort"));
    column.heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    table.tBodies[0].replaceChildren(
      ...rows.slice(0, limit).map((f) =>
        h("tr", { style: `--share: ${profile.fraction(f.samples)}` },
          columns.map((each) => h("td", { class: each.style }, each.show(f))))));
    byId("flat-more").hidden = rows.length <= limit;
    byId("flat-more").textContent = `Show more of the other ${profile.number(rows.length - limit)}`;
  }

  for (const column of columns) {
    const sort = () => {
      order = { column, descending: order.column === column ? !order.descending : isNumeric(column) };
      draw();
    };
    column.heading = h("th", {
      class: isNumeric(column) ? "sorts number" : "sorts", tabindex: 0,
      onclick: sort, onkeydown: (event) => event.key === "Enter" && sort(),
    }, column.title);
  }
  table.tHead.append(h("tr", {}, columns.map((column) => column.heading)));
  byId("flat-search").addEventListener("input", draw);
  byId("flat-more").addEventListener("click", () => {
    limit *= 4;
    draw();
  });

  if (hasRanks) {
    const most = profile.ranks.reduce((largest, [, samples]) => Math.max(largest, samples), 1);
    const width = profile.ranks.length > 200 ? 1 : 0.85;
    byId("ranks").setAttribute("viewBox", `0 0 ${Math.max(profile.ranks.length, 16)} ${most}`);
    profile.ranks.forEach(([name, samples], x) =>
      byId("ranks").append(
        h("svg:rect", { x, y: most - samples, width, height: samples },
          h("svg:title", {}, `${name}: ${profile.number(samples)} samples`))));
  }

  draw();
})();
