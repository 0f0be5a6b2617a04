"use strict";
(async () => {
  const { parts, stacks, files } = await clscope.packedData("listing");
  const { element } = clscope;
  const byId = (id) => document.getElementById(id);
  const ROW_HEIGHT = 20;
  const BLOCK_ROWS = 200;
  const HINT = "Point at a line to light up its partners. Click, or use the arrow keys and Enter, to keep them lit and bring them into view.";

  /* A source line is known by "file:line". */
  const keyOf = ([file, line]) => `${file}:${line}`;
  const add = (map, key, value) => map.get(key)?.push(value) ?? map.set(key, [value]);

  class Pane {
    constructor(id) {
      this.section = byId(id);
      this.scroller = this.section.querySelector(".scroll");
      this.code = this.section.querySelector(".code");
      for (const type of ["mouseover", "focusin"]) this.code.addEventListener(type, (event) => point(this.stackAt(event)));
      for (const type of ["mouseleave", "focusout"]) this.code.addEventListener(type, () => point(null));
      this.code.addEventListener("click", (event) => choose(this.stackAt(event), this));
      clscope.navigable(this.scroller, ".row");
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
        const block = element("div", { class: "block", style: `contain-intrinsic-height: auto ${slice.length * ROW_HEIGHT}px` });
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

  /* Its lines wrap, so only the browser knows where each is. */
  class SourcePane extends Pane {
    reveal(indices) {
      const row = this.rows[indices?.[0]];
      if (!row) return;
      const [place, sight] = [row, this.scroller].map((each) => each.getBoundingClientRect());
      if (place.top < sight.top || place.bottom + ROW_HEIGHT > sight.bottom) row.scrollIntoView({ block: "center" });
    }
  }

  const source = new SourcePane("source");
  const compiled = { ir: new Pane("ir"), assembly: new Pane("assembly") };
  const panes = [source, compiled.ir, compiled.assembly];
  let part, file, hues, pinned, markedRow, lit = [], found = [], current = -1;

  const isOfProcess = () => part.load_bias != null;

  /* The source lines that a part has code for, and the last line of its kernel's own body. */
  function coverage(each) {
    if (!each.coverage) {
      const own = [each.assembly, each.ir].flatMap((code) => [...new Set(code?.rows.map(([stack]) => stacks[stack]))]);
      const inKernel = own.map((stack) => stack.at(-1)).filter((frame) => frame?.[0] === each.start[0] && frame[2] === each.name);
      each.coverage = { keys: new Set(own.flat().map(keyOf)), last: inKernel.reduce((most, frame) => Math.max(most, frame[1]), 0) };
    }
    return each.coverage;
  }

  /* The part to switch to for a source line, if the line has no place in the one that is shown. */
  function otherPartFor([index, line]) {
    const hasCode = (each) => coverage(each).keys.has(keyOf([index, line]));
    const spans = (each) => index === each.start[0] && each.start[1] <= line && line <= coverage(each).last;
    return parts.length < 2 || hasCode(part) || spans(part) ? null : parts.find(hasCode) ?? parts.find(spans);
  }

  function showPart(number) {
    part = parts[number] ?? { start: [0, 1] };
    byId("kernel").value = number;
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
    const callers = [...compiled.assembly.called.keys(), ...compiled.ir.called.keys()];
    const used = new Set([part.start[0], ...[...keys, ...callers].map((key) => parseInt(key))]);
    byId("file").replaceChildren(...[...used].map((index) => element("option", { value: index }, files[index].name)));
    byId("file").hidden = used.size < 2 && !isOfProcess();
    pinned = null;
    markedRow = part.marked == null ? undefined : places.find(part, `0x${part.marked.toString(16)}`).rows[0];
    layOut();
    showFile(part.start[0]);
    source.reveal([part.start[1] - 1]);
    if (markedRow !== undefined) {
      compiled.assembly.rows[markedRow].classList.add("marked");
      goToInstruction(markedRow);
    }
  }

  /* An instruction's stack from the innermost line that can be shown, as a builtin's cannot. */
  function shownStack(row) {
    const stack = compiled.assembly.stacks[row] ?? [];
    return stack.slice(Math.max(0, stack.findIndex(([index, line]) => files[index].lines[line - 1] !== undefined)));
  }

  function goToInstruction(row) {
    const stack = shownStack(row);
    compiled.assembly.reveal([row]);
    pin(stack[0]?.[1] ? stack : null, compiled.assembly);
  }

  function showFile(number) {
    byId("file").value = file = number;
    clscope.replaceAddress();
    source.fill(files[file].lines.map((html, index) => {
      const cost = compiled.assembly.own.get(keyOf([file, index + 1]))?.length ?? "";
      return {
        stack: [[file, index + 1, ""]],
        html: `<span class="gutter">${index + 1}</span><span class="cost">${cost}</span><span class="text">${html}</span>`,
      };
    }));
    source.tint(hues);
    const [markedFile, markedLine] = shownStack(markedRow)[0] ?? [];
    if (markedFile === file) source.rows[markedLine - 1]?.classList.add("marked");
    point(null);
    search();
  }

  function layOut() {
    compiled.ir.section.hidden = !part.ir || !byId("show-ir").checked;
    source.section.hidden = isOfProcess() && !compiled.assembly.own.size;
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
    const other = otherPartFor(stack[0]);
    if (other) return [...words, " · in ", element("strong", {}, other.name), ": click to switch to it"];
    const [own, called] = ["own", "called"].map((kind) => compiled.assembly[kind].get(keyOf(stack[0]))?.length ?? 0);
    words.push(` · ${own || "no"} instruction${own === 1 ? "" : "s"}`, called ? `, and ${called} in the calls inlined here` : "");
    return words;
  }

  /* A click on a row: pins it or lets it go, after switching to its kernel if that is another. */
  function choose(stack, from) {
    if (String(getSelection())) return;
    const other = stack && from === source && otherPartFor(stack[0]);
    if (other) {
      const { scrollTop } = source.scroller;
      showPart(parts.indexOf(other));
      if (file !== stack[0][0]) showFile(stack[0][0]);
      source.scroller.scrollTop = scrollTop;
      clscope.focusRow(source.rows[stack[0][1] - 1]);
    }
    pin(stack === pinned ? null : stack, from);
  }

  function pin(stack, from) {
    pinned = stack;
    if (pinned && pinned[0][0] !== file) showFile(pinned[0][0]);
    point(pinned);
    for (const pane of pinned ? panes : []) {
      const key = keyOf(pinned[0]);
      if (pane !== from) pane.reveal(pane.own.get(key) ?? pane.called.get(key));
    }
  }

  const query = () => byId("search").value.trim().toLowerCase();

  /* A query like "k.cl:12" or "k.cl:12:5", as the file's number and the line. */
  function namedLine() {
    const [, name, line] = query().match(/^(?:-->\s*)?(\S+?):(\d+)(?::\d+)?$/) ?? [];
    const index = name ? files.findIndex((each) => `/${each.name.toLowerCase()}`.endsWith(`/${name}`)) : -1;
    return files[index]?.lines[line - 1] === undefined ? null : [index, Number(line), ""];
  }

  /* Each match is [pane, row, whether the query names its place rather than its text]. */
  function search() {
    const [wanted, was] = [query(), found[current]];
    for (const [pane, index] of found) pane.rows[index]?.classList.remove("found", "current");
    found = [];
    current = -1;
    for (const pane of wanted ? panes.filter((each) => !each.section.hidden) : []) {
      pane.texts.forEach((text, index) => text.includes(wanted) && found.push([pane, index, false]));
    }
    const place = places.find(part, wanted);
    /* Three digits of an address say less than a match of the text does, and so does a short word. */
    const isWeak = found.length > 0 && (place.how === "page" || (place.isInside && !places.isPlace(wanted)));
    const rows = isWeak ? [] : place.rows;
    found = [...rows.map((row) => [compiled.assembly, row, true]), ...found];
    const line = namedLine();
    if (line?.[0] === file) found.unshift([source, line[1] - 1, true]);
    explainPlace(rows.length ? place : null);
    for (const [pane, index] of found) pane.rows[index].classList.add("found");
    byId("matches").textContent = wanted ? `${found.length || "none"} found` : "";
    /* Going to an instruction may show another source file, and must not lose its place here. */
    if (was?.[2]) current = found.findIndex(([pane, index]) => pane === was[0] && index === was[1]);
  }

  /* Says which line a place is, and how far that can be trusted. */
  function explainPlace(place) {
    byId("place").hidden = !place && (found.length > 0 || !places.isPlace(query()));
    const words = [];
    if (place) {
      const lines = new Set(place.rows.map((row) => shownStack(row)[0]).map((frame) =>
        (frame?.[1] ? `${files[frame[0]].name}:${frame[1]}` : "an instruction that has no line")));
      words.push(lines.size > 1 ? `That fits ${lines.size} places: ${[...lines].slice(0, 5).join(", ")}${lines.size > 5 ? "…" : "."}` : `In this code, that is ${[...lines][0]}.`);
      if (place.isInside) words.push("It is in the middle of an instruction, so other code probably ran.");
      if (place.how === "page") {
        const rivals = parts.filter((each) => each !== part && places.find(each, query()).rows.length);
        words.push("Only its last three digits were compared, as the load address is unknown.");
        if (rivals.length) words.push(`They also fit ${rivals.slice(0, 5).map((each) => each.name).join(", ")}.`);
      }
    } else {
      words.push("No instruction here is at that place.");
    }
    if (part.form && !isOfProcess() && (!place || place.how === "page" || place.how === "symbol")) {
      words.push(`A place holds only for the very code that ran, which “clscope crash --html” saves. The form listed here: ${part.form}.`);
    }
    byId("place").textContent = words.join(" ");
  }

  /* For a new query: goes to its first match, in another kernel or file if it names a place there. */
  function searchAnew() {
    current = -1;
    search();
    const line = namedLine();
    const has = (each) => places.find(each, query()).rows.length > 0;
    const other = line ? otherPartFor(line) : !found.length && parts.find(has);
    if (other) showPart(parts.indexOf(other));
    if (line && line[0] !== file && coverage(part).keys.has(keyOf(line))) showFile(line[0]);
    step(1);
  }

  function step(by) {
    if (!found.length) return;
    const mark = (isOn) => found[current]?.[0].rows[found[current][1]].classList.toggle("current", isOn);
    mark(false);
    current = (current + by + found.length) % found.length;
    const [pane, index, isPlace] = found[current];
    if (isPlace && pane === source) pin(source.stacks[index]);
    else if (isPlace) goToInstruction(index);
    mark(true);
    pane.reveal([index]);
    byId("matches").textContent = `${current + 1} of ${found.length}`;
  }

  byId("kernel").addEventListener("change", (event) => showPart(Number(event.target.value)));
  byId("file").addEventListener("change", (event) => showFile(Number(event.target.value)));
  for (const id of ["show-ir", "show-bytes"]) byId(id).addEventListener("change", () => (layOut(), search()));
  byId("search").addEventListener("input", searchAnew);
  byId("search").addEventListener("keydown", (event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1));
  document.addEventListener("keydown", (event) => event.key === "Escape" && pin(null));
  showPart(Number(byId("kernel").value));
  clscope.remember("show-ir", "show-bytes", "search", "kernel", "file");
})();
