"use strict";
/* One function's source with heat, beside its disassembly. Each lights its partners in the other. */
(() => {
  const MOST_LISTED = 500;
  const MOST_LINES = 30;
  const MOST_CALLERS = 5;
  const { lineFacts } = profile;
  const [source, assembly] = [byId("source"), byId("assembly")];
  let current = null;
  let currentFile = null;
  let currentLine = null;
  let sourceRows = new Map();
  let instructionRows = [];

  const isAt = (stack, file, line) => stack.some((place) => place[0] === file && place[1] === line);
  const placeName = ([file, line]) => `${profile.files[file].name}:${line}`;
  const message = (...parts) => h("div", { class: "message" }, ...parts);
  const onPointing = (row, listener) => ["mouseenter", "focus"].forEach((type) => row.addEventListener(type, listener));
  const writeAddress = () => clscope.replaceAddress(`#source/${current.index}${currentLine ? `/${currentFile}/${currentLine}` : ""}`);

  function heat(samples, most, attributes = {}) {
    if (!samples) return h("span", { class: "heat" });
    return h("span", { class: "heat", style: `--heat-share: ${0.12 + (0.88 * samples) / most}`, ...attributes },
      `${profile.number(samples)} ${profile.share(samples).padStart(6)}`);
  }

  function centre(row) {
    const pane = row.closest(".scroll");
    pane.scrollTop = row.offsetTop - pane.clientHeight / 2;
  }

  function reveal(row) {
    const pane = row?.closest(".scroll");
    if (pane && (row.offsetTop < pane.scrollTop || row.offsetTop > pane.scrollTop + pane.clientHeight - 40)) centre(row);
  }

  function drawList() {
    const listed = profile.functions.filter((f) => profile.hasCode(f) && profile.matches(f, byId("source-search").value));
    byId("source-functions").replaceChildren(...listed.slice(0, MOST_LISTED).flatMap((f) => [
      profile.entry(f.name, profile.share(f.samples), f.samples, {
        class: f === current ? "entry lit" : "entry", onclick: () => profile.go("source", f.index),
      }),
      ...(f === current ? f.inlined : []).map(([name, samples]) =>
        profile.entry(name, profile.share(samples), 0, {
          class: "entry inlined", title: `${name}, inlined`, onclick: () => selectInlined(name),
        })),
    ]));
  }

  function drawHottestLines() {
    const hottest = current.lines.filter((line) => line[2]).sort((a, b) => b[2] - a[2]).slice(0, MOST_LINES);
    byId("source-lines").replaceChildren(...hottest.map(([file, line, samples]) => {
      const text = h("span");
      text.innerHTML = profile.files[file].html?.[line - 1] ?? ""; /* escaped when it was coloured */
      const name = `${line} ${text.textContent.trim()}`;
      return h("a", {
        class: "entry", tabindex: 0, title: `${profile.files[file].name}:${name}`, "data-place": `${file}:${line}`,
        style: `--share: ${profile.fraction(samples)}`, onclick: () => select(file, line),
      }, h("span", { class: "lines" }, name), h("span", {}, profile.share(samples)));
    }));
  }

  function drawMap(index, most) {
    const count = profile.files[index].html?.length;
    byId("source-map").replaceChildren(...current.lines.filter((line) => count && line[0] === index && line[2]).map(([, line, own]) =>
      h("i", {
        style: `top: ${(100 * (line - 1)) / count}%; opacity: ${0.15 + (0.85 * own) / most}`,
        title: `line ${line}: ${profile.share(own)}`, onclick: () => select(index, line),
      })));
  }

  function showDetails(line) {
    const parts = lineFacts.details(lineFacts.of(current, currentFile, line)).filter(Boolean);
    byId("source-details").replaceChildren(h("div", {}, h("b", {}, `Line ${line}`), callersOf(line)), ...parts);
  }

  /* Links to the calls at which a line was inlined, the hottest first. */
  function callersOf(line) {
    const calls = new Map();
    for (const { stack, samples } of instructionRows) {
      const call = stack[stack.findIndex((place) => place[0] === currentFile && place[1] === line) + 1 || -1];
      if (call) calls.set(placeName(call), [call, samples + (calls.get(placeName(call))?.[1] ?? 0)]);
    }
    return [...calls.values()].sort((a, b) => b[1] - a[1]).slice(0, MOST_CALLERS).flatMap(([call, samples], n) => [
      n ? ", " : "called from ",
      h("a", { tabindex: 0, onclick: () => select(call[0], call[1]) }, `${call[2]}:${call[1]}`),
      ` (${profile.share(samples)})`,
    ]);
  }

  function selectInlined(name) {
    const hottest = hottestOf(instructionRows.filter(({ stack }) => stack[0]?.[2] === name));
    if (hottest) select(hottest.stack[0][0], hottest.stack[0][1]);
  }

  const hottestOf = (rows) => rows.reduce((best, each) => (!best || each.samples > best.samples ? each : best), null);

  /* For each file of the function, the lines that have code, with their samples. */
  function linesOf(f) {
    const files = new Map();
    const add = (file, line, own, below) => {
      if (!files.has(file)) files.set(file, new Map());
      files.get(file).set(line, { own, below });
    };
    if (f.line) add(f.file, f.line, 0, 0);
    for (const instruction of f.code) profile.stacks[instruction[4]].forEach(([file, line]) => add(file, line, 0, 0));
    f.lines.forEach((line) => add(...line));
    return files;
  }

  function drawSource(index) {
    currentFile = index;
    const file = profile.files[index];
    const lines = current.byFile.get(index);
    const most = current.lines.reduce((largest, line) => Math.max(largest, line[2], line[3]), 1);
    byId("source-file").value = index;
    byId("source-path").textContent = byId("source-path").title = file.path;
    source.replaceChildren();
    sourceRows = new Map();
    if (!file.html) {
      source.append(message(h("b", {}, `${file.name} was not found. `), "Use --source-dir DIR or --path-map OLD=NEW.",
        file.searched.length > 0 && h("details", {}, h("summary", {}, "Where clscope looked"), file.searched.join("\n"))));
    }
    const numbers = file.html ? file.html.map((_, i) => i + 1) : [...lines.keys()].sort((a, b) => a - b);
    for (const number of numbers) {
      const { own, below } = lines.get(number) ?? {};
      const text = h("span", { class: "text" });
      text.innerHTML = file.html?.[number - 1] ?? ""; /* escaped when it was coloured */
      const cell = below
        ? heat(own + below, most, { class: "heat below", title: `${own} here, ${below} in the calls inlined here` })
        : heat(own, most);
      const facts = lineFacts.of(current, index, number);
      const row = h("div", { class: "row" }, cell, lineFacts.cells(facts), h("span", { class: "gutter" }, number), text);
      if (lines.has(number) || facts) {
        row.classList.add("linked");
        row.addEventListener("click", () => select(index, number));
        onPointing(row, () => {
          mark("hinted", index, number);
          showDetails(number);
        });
        sourceRows.set(number, row);
      }
      source.append(row, ...lineFacts.below(facts));
    }
    drawMap(index, most);
  }

  function drawAssembly() {
    const most = current.code.reduce((largest, each) => Math.max(largest, each[3]), 1);
    const widest = current.code.reduce((largest, each) => Math.max(largest, each[1].length), 0);
    byId("assembly-title").textContent = current.name;
    assembly.style.setProperty("--bytes-width", `${widest + 2}ch`);
    assembly.replaceChildren();
    if (!current.code.length) assembly.append(message("The profile holds no disassembly of this function."));
    let last = "";
    instructionRows = current.code.map(([address, bytes, text, samples, stackIndex, label, note, isDoubtful]) => {
      const stack = profile.stacks[stackIndex];
      const inlined = stack.length > 1 ? stack[0][2] : "";
      if (label) assembly.append(h("div", { class: "row" }, h("span", { class: "t-function" }, `${label}:`)));
      if (inlined !== last) {
        const caption = inlined ? `${inlined}, inlined at ${placeName(stack[1])}` : current.name;
        assembly.append(h("div", { class: "row" }, h("span", { class: "place" }, caption)));
      }
      last = inlined;
      const [, mnemonic, operands] = text.match(/^(\S*)\s*(.*)$/s);
      const row = h("div", { class: "row linked" }, heat(samples, most), h("span", { class: "gutter" }, address),
        h("span", { class: "bytes" }, bytes), h("span", { class: "mnemonic t-type" }, mnemonic),
        h("span", { class: "text" }, operands.split(/(?<=,)(?![^(]*\))/).flatMap((operand) => [operand, h("wbr")]),
          note && h("span", { class: isDoubtful ? "warning" : "t-comment" }, `  # ${note}`)));
      row.addEventListener("click", () => stack.length && select(stack[0][0], stack[0][1], true));
      onPointing(row, () => {
        const [file, line] = stack.find((place) => place[0] === currentFile) ?? [];
        mark("hinted", file, line);
        describe(stack);
      });
      assembly.append(row);
      return { row, stack, samples };
    });
  }

  function describe(stack) {
    byId("assembly-stack").textContent = stack.map((place) => `${place[2]} at ${placeName(place)}`).join(", inlined into ");
  }

  function mark(style, file, line) {
    sourceRows.forEach((row, number) => row.classList.toggle(style, file === currentFile && number === line));
    for (const { row, stack } of instructionRows) row.classList.toggle(style, isAt(stack, file, line));
  }

  function select(file, line, keepsAssembly = false) {
    if (file !== currentFile) drawSource(file);
    mark("lit", file, line);
    showDetails((currentLine = line));
    for (const entry of byId("source-lines").children) entry.classList.toggle("lit", entry.dataset.place === `${file}:${line}`);
    reveal(sourceRows.get(line));
    const hottest = hottestOf(instructionRows.filter(({ stack }) => isAt(stack, file, line)));
    if (!keepsAssembly) {
      reveal(hottest?.row);
      describe(hottest?.stack ?? []);
    }
    if (!byId("source-view").hidden) writeAddress();
  }

  function hottestLine(file) {
    const weight = (line) => (file === undefined ? line[2] : line[2] + line[3]);
    const lines = current.lines.filter((line) => file === undefined || line[0] === file);
    if (lines.length) return lines.reduce((best, line) => (weight(line) > weight(best) ? line : best));
    file ??= current.byFile.keys().next().value;
    return file === undefined ? null : [file, current.byFile.get(file).keys().next().value];
  }

  function functionOfHottestLine() {
    const peak = (f) => f.lines.reduce((most, line) => Math.max(most, line[2]), 0);
    return profile.functions.filter(profile.hasCode).reduce((best, f) => (!best || peak(f) > peak(best) ? f : best), null);
  }

  profile.views.source = (index, file, line) => {
    if (current && index === undefined) return writeAddress();
    current = profile.functions[index] ?? functionOfHottestLine();
    if (!current) return source.replaceChildren(message("The profile holds no source or disassembly."));
    current.byFile ??= linesOf(current);
    if (lineFacts.of(current, file, line) && !current.byFile.has(file)) current.byFile.set(file, new Map([[line, { own: 0, below: 0 }]]));
    [currentFile, currentLine] = [null, null];
    /* A link or Back may lead to a function that the filter would hide. */
    if (!profile.matches(current, byId("source-search").value)) byId("source-search").value = "";
    drawList();
    drawHottestLines();
    drawAssembly();
    byId("source-file").hidden = !current.byFile.size;
    byId("source-file").replaceChildren(...[...current.byFile.keys()].map((each) => h("option", { value: each }, profile.files[each].name)));
    const start = current.byFile.get(file)?.has(line) || lineFacts.of(current, file, line) ? [file, line] : hottestLine();
    if (start) return select(start[0], start[1]);
    sourceRows = new Map();
    byId("source-map").replaceChildren();
    for (const id of ["source-path", "source-details", "assembly-stack"]) byId(id).textContent = "";
    writeAddress();
    source.replaceChildren(message("This function has no line information. Build it with -g."));
    reveal(hottestOf(instructionRows)?.row);
  };

  byId("source-columns").append(
    h("div", { class: "row" }, h("span", { class: "heat" }, "Samples"), lineFacts.headings(), h("span", { class: "gutter" }, "Line")));
  byId("source-view").style.setProperty("--heat-width", `${profile.number(profile.total).length + 8.5}ch`);
  clscope.navigable(source.parentElement, ".row.linked");
  clscope.navigable(assembly.parentElement, ".row.linked");
  byId("source-view").classList.toggle("detailed", lineFacts.isDetailed === true);
  byId("show-assembly").addEventListener("change", (event) => {
    assembly.closest(".pane").hidden = !event.target.checked;
    if (currentLine) select(currentFile, currentLine);
  });
  source.addEventListener("mouseleave", () => currentLine && showDetails(currentLine));
  byId("source-search").addEventListener("input", drawList);
  byId("source-file").addEventListener("change", (event) => select(...hottestLine(Number(event.target.value)).slice(0, 2)));
  byId("show-bytes").addEventListener("change", (event) => assembly.classList.toggle("with-bytes", event.target.checked));
  byId("source-view").addEventListener("mouseleave", () => mark("hinted"));
})();
