"use strict";
(async () => {
  const { parts, stacks, files } = await clscope.packedData("listing");
  const { element } = clscope;
  const byId = (id) => document.getElementById(id);
  const ROW_HEIGHT = 20;
  const BLOCK_ROWS = 200;
  const HINT = "Point at a line to light up its partners. Click to keep them lit and bring them into view.";

  /* A source line is known by "file:line". */
  const keyOf = ([file, line]) => `${file}:${line}`;
  const add = (map, key, value) => map.get(key)?.push(value) ?? map.set(key, [value]);

  class Pane {
    constructor(id) {
      this.section = byId(id);
      this.scroller = this.section.querySelector(".scroll");
      this.code = this.section.querySelector(".code");
      this.code.addEventListener("mouseover", (event) => point(this.stackAt(event)));
      this.code.addEventListener("mouseleave", () => point(null));
      this.code.addEventListener("click", (event) => pin(this.stackAt(event), this));
    }

    /* Each row is {stack, html}. Python has escaped the html. */
    fill(rows) {
      this.own = new Map();
      this.called = new Map();
      this.stacks = rows.map((row) => row.stack);
      this.rows = [];
      const blocks = [];
      for (let start = 0; start < rows.length; start += BLOCK_ROWS) {
        const slice = rows.slice(start, start + BLOCK_ROWS);
        const block = element("div", { class: "block", style: `height: ${slice.length * ROW_HEIGHT}px` });
        block.innerHTML = slice.map((row, i) => `<div class="row" data-row="${start + i}">${row.html}</div>`).join("");
        this.rows.push(...block.children);
        blocks.push(block);
      }
      this.stacks.forEach((stack, index) => {
        if (stack[0]?.[1]) add(this.own, keyOf(stack[0]), index);
        for (const key of new Set(stack.slice(1).map(keyOf))) add(this.called, key, index);
      });
      this.texts = this.rows.map((row) => row.lastChild.textContent.toLowerCase());
      const longest = this.texts.reduce((most, text) => Math.max(most, text.length), 0);
      this.code.style.setProperty("--text", `${longest + 16}ch`);
      this.code.replaceChildren(...blocks);
      this.scroller.scrollTo(0, 0);
    }

    tint(hues) {
      for (const [key, indices] of this.own) {
        for (const index of hues.has(key) ? indices : []) {
          this.rows[index].dataset.hue = "";
          this.rows[index].style.setProperty("--hue", hues.get(key));
        }
      }
    }

    isAt(index, address) {
      return this === compiled.assembly && this.rows[index].firstChild.textContent === address.replace(/^0x(?=.)/, "");
    }

    stackAt(event) {
      const stack = this.stacks[event.target.closest(".row")?.dataset.row];
      return stack?.[0]?.[1] ? stack : null;
    }

    /* Scrolls to the first of these rows, unless one of them is in sight. */
    reveal(indices) {
      const { scrollTop, clientHeight } = this.scroller;
      const inSight = (index) => index * ROW_HEIGHT >= scrollTop && (index + 2) * ROW_HEIGHT <= scrollTop + clientHeight;
      if (indices?.length && !indices.some(inSight)) this.scroller.scrollTop = indices[0] * ROW_HEIGHT - clientHeight / 3;
    }
  }

  const source = new Pane("source");
  const compiled = { ir: new Pane("ir"), assembly: new Pane("assembly") };
  const panes = [source, compiled.ir, compiled.assembly];
  let part, file, hues, pinned, lit = [], found = [], current = -1;

  function showPart(number) {
    part = parts[number] ?? { start: [0, 1] };
    document.querySelectorAll(".summary").forEach((summary, index) => (summary.hidden = index !== number));
    for (const [name, pane] of Object.entries(compiled)) {
      const code = part[name];
      pane.section.querySelector("strong").textContent = code?.title ?? "";
      pane.section.querySelector(".count").textContent = code ? `${code.instructions.toLocaleString("en")} instructions` : "";
      pane.fill((code?.rows ?? []).map(([stack, html, address, bytes]) => ({
        stack: stacks[stack],
        html: `<span class="gutter">${address}</span><span class="bytes">${bytes}</span><span class="text">${html}</span>`,
      })));
    }
    const keys = [...new Set([...compiled.assembly.own.keys(), ...compiled.ir.own.keys()])];
    keys.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    /* Neighbours get distant hues, and none gets the blue of what is lit. */
    hues = new Map(keys.map((key, rank) => [key, (275 + ((120 + rank * 103) % 270)) % 360]));
    for (const pane of Object.values(compiled)) pane.tint(hues);
    const used = new Set([part.start[0], ...keys.map((key) => parseInt(key))]);
    byId("file").replaceChildren(...[...used].map((index) => element("option", { value: index }, files[index].name)));
    byId("file").hidden = used.size < 2;
    pinned = null;
    layOut();
    showFile(part.start[0]);
    source.reveal([part.start[1] - 1]);
  }

  function showFile(number) {
    byId("file").value = file = number;
    source.fill(files[file].lines.map((html, index) => {
      const cost = compiled.assembly.own.get(keyOf([file, index + 1]))?.length ?? "";
      return {
        stack: [[file, index + 1, ""]],
        html: `<span class="gutter">${index + 1}</span><span class="cost">${cost}</span><span class="text">${html}</span>`,
      };
    }));
    source.tint(hues);
    point(null);
    search();
  }

  function layOut() {
    compiled.ir.section.hidden = !part.ir || !byId("show-ir").checked;
    compiled.assembly.section.hidden = !part.assembly;
    document.body.classList.toggle("with-bytes", byId("show-bytes").checked);
  }

  function point(pointed) {
    for (const row of lit) row.classList.remove("lit", "called");
    lit = [];
    const stack = pointed ?? pinned;
    byId("status").replaceChildren(...(stack ? describe(stack) : [HINT]));
    if (!stack) return;
    const light = (pane, indices, name) => indices?.forEach((index) => {
      pane.rows[index].classList.add(name);
      lit.push(pane.rows[index]);
    });
    for (const pane of panes) {
      light(pane, pane.own.get(keyOf(stack[0])), "lit");
      light(pane, pane.called.get(keyOf(stack[0])), "called");
    }
    for (const caller of stack.slice(1)) light(source, source.own.get(keyOf(caller)), "called");
  }

  function describe(stack) {
    const place = ([index, line]) => element("strong", {}, `${files[index].name}:${line}`);
    const words = [place(stack[0]), stack[0][2] ? ` in ${stack[0][2]}` : ""];
    for (const caller of stack.slice(1)) words.push(`, inlined into ${caller[2] || "its caller"} at `, place(caller));
    const [own, called] = ["own", "called"].map((kind) => compiled.assembly[kind].get(keyOf(stack[0]))?.length ?? 0);
    words.push(` · ${own} instruction${own === 1 ? "" : "s"}`, called ? `, and ${called} in the calls inlined here` : "");
    return words;
  }

  function pin(stack, from) {
    if (String(getSelection())) return;
    pinned = stack === pinned ? null : stack;
    if (pinned && pinned[0][0] !== file) showFile(pinned[0][0]);
    point(pinned);
    for (const pane of pinned ? panes : []) {
      const key = keyOf(pinned[0]);
      if (pane !== from) pane.reveal(pane.own.get(key) ?? pane.called.get(key));
    }
  }

  function search() {
    const wanted = byId("search").value.toLowerCase();
    for (const [pane, index] of found) pane.rows[index]?.classList.remove("found", "current");
    found = [];
    current = -1;
    for (const pane of wanted ? panes.filter((each) => !each.section.hidden) : []) {
      pane.texts.forEach((text, index) => (text.includes(wanted) || pane.isAt(index, wanted)) && found.push([pane, index]));
    }
    for (const [pane, index] of found) pane.rows[index].classList.add("found");
    byId("matches").textContent = wanted ? `${found.length || "none"} found` : "";
  }

  function step(by) {
    if (!found.length) return;
    const mark = (isOn) => found[current]?.[0].rows[found[current][1]].classList.toggle("current", isOn);
    mark(false);
    current = (current + by + found.length) % found.length;
    mark(true);
    found[current][0].reveal([found[current][1]]);
    byId("matches").textContent = `${current + 1} of ${found.length}`;
  }

  byId("kernel").addEventListener("change", (event) => showPart(Number(event.target.value)));
  byId("file").addEventListener("change", (event) => showFile(Number(event.target.value)));
  for (const id of ["show-ir", "show-bytes"]) byId(id).addEventListener("change", () => (layOut(), search()));
  byId("search").addEventListener("input", () => (search(), step(1)));
  byId("search").addEventListener("keydown", (event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1));
  document.addEventListener("keydown", (event) => event.key === "Escape" && pin(null));
  showPart(Number(byId("kernel").value));
})();
