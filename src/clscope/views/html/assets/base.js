"use strict";
/* What every page shares. Users' text goes into a page through `element`, so it stays text. */
const clscope = {
  /* The value that the json_script filter stored under this id. */
  data: (id) => JSON.parse(document.getElementById(id).textContent),

  /* A promise of that value, if the filter was allowed to compress it. */
  async packedData(id) {
    const { type, textContent } = document.getElementById(id);
    if (type !== "application/gzip") return clscope.data(id);
    const bytes = Uint8Array.from(atob(textContent), (character) => character.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  },

  /* element("td", {class: "number", onclick: f}, "text", child). A tag "svg:rect" is SVG. */
  element(tag, attributes = {}, ...children) {
    const node = tag.startsWith("svg:")
      ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
      : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (typeof value === "function") node.addEventListener(name.slice(2), value);
      else if (value !== null && value !== undefined && value !== false) node.setAttribute(name, value);
    }
    for (const child of children.flat()) {
      if (child !== null && child !== undefined && child !== false) node.append(child);
    }
    return node;
  },

  switchTheme() {
    const root = document.documentElement;
    const dark = root.dataset.theme
      ? root.dataset.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
  },

  /* Makes a table sort by the heading that is clicked. A cell sorts by its data-sort, or its text.
   * In either direction, cells with a higher data-tier come later, and those with no value last. */
  sortable(table) {
    const headings = [...table.tHead.rows[0].cells];
    headings.forEach((heading, column) => {
      const numeric = heading.classList.contains("number");
      const sort = () => {
        const now = heading.getAttribute("aria-sort");
        const descending = now ? now === "ascending" : numeric && !heading.classList.contains("least-first");
        headings.forEach((other) => other.removeAttribute("aria-sort"));
        heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
        const keyed = [...table.tBodies[0].rows].map((row) => {
          const { dataset, textContent } = row.cells[column];
          const text = dataset.sort ?? textContent;
          const key = numeric ? parseFloat(text.replaceAll(",", "")) : text;
          return { row, key, isMissing: Number.isNaN(key) || key === "", tier: Number(dataset.tier ?? 0) };
        });
        const byKey = (a, b) => (numeric ? a.key - b.key : a.key.localeCompare(b.key)) * (descending ? -1 : 1);
        keyed.sort((a, b) => a.isMissing - b.isMissing || a.tier - b.tier || byKey(a, b) || 0);
        for (const { row } of keyed) table.tBodies[0].append(row);
      };
      heading.tabIndex = 0;
      heading.classList.add("sorts");
      heading.addEventListener("click", sort);
      heading.addEventListener("keydown", (event) => event.key === "Enter" && sort());
    });
  },
};

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select, textarea")) return;
  const search = [...document.querySelectorAll("input[type=search]")].find((box) => box.offsetParent);
  if (search) {
    event.preventDefault();
    search.focus();
  }
});
