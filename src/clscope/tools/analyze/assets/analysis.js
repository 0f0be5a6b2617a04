"use strict";
{
  const { element } = clscope;
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];

  const tabs = all("[data-tab]");
  const showTab = () => {
    const chosen = tabs.find((tab) => `#${tab.dataset.tab}` === location.hash) ?? tabs[0];
    for (const tab of tabs) {
      tab.setAttribute("aria-selected", tab === chosen);
      document.getElementById(`${tab.dataset.tab}-tab`).hidden = tab !== chosen;
    }
  };
  for (const tab of tabs) {
    tab.addEventListener("click", () => {
      clscope.pushAddress(`#${tab.dataset.tab}`);
      showTab();
    });
  }
  addEventListener("popstate", showTab);
  showTab();

  const duration = (seconds) => {
    const units = [[1, "s"], [1e-3, "ms"]];
    const [scale, unit] = units.find(([scale]) => seconds >= scale) ?? [1e-6, "us"];
    return seconds ? `${Number((seconds / scale).toPrecision(3))} ${unit}` : "0";
  };

  /* A dot for each iteration, over a band between the quartiles. The axis starts at zero. */
  const iterationChart = (samples, [lower, median, upper]) => {
    const [width, height, left, top, bottom] = [366, 130, 52, 8, 112];
    const most = samples.reduce((a, b) => Math.max(a, b)) * 1.05 || 1;
    const x = (n) => left + ((n + 0.5) * (width - left)) / samples.length;
    const y = (seconds) => bottom - ((bottom - top) * seconds) / most;
    const across = (seconds, kind) =>
      element("svg:line", { class: kind, x1: left, x2: width, y1: y(seconds), y2: y(seconds) });
    const label = (text, x, y, anchor) => element("svg:text", { x, y, "text-anchor": anchor }, text);
    const power = 10 ** Math.floor(Math.log10(most / 2));
    const step = [5, 2, 1].map((n) => n * power).find((size) => size <= most / 2);
    const ticks = Array.from({ length: Math.floor(most / step) + 1 }, (_, n) => n * step);
    const every = Math.ceil(samples.length / 500);
    const dot = (seconds, n) =>
      element("svg:circle", { cx: x(n), cy: y(seconds), r: samples.length > 80 ? 1.5 : 2.5 },
        element("svg:title", {}, `iteration ${n + 1}: ${duration(seconds)}`));
    return element("svg:svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The time of each iteration" },
      element("svg:rect", { class: "band", x: left, y: y(upper), width: width - left, height: y(lower) - y(upper) }),
      ticks.flatMap((tick) => [across(tick, "rule"), label(duration(tick), left - 6, y(tick) + 3.5, "end")]),
      across(median, "median"),
      samples.map((seconds, n) => n % every === 0 && dot(seconds, n)),
      label("1", x(0), height - 4, "middle"),
      samples.length > 1 && label(String(samples.length), width, height - 4, "end"));
  };

  const panel = (trial) => {
    const longest = Math.max(...trial.phases.map((phase) => phase[2])) || 1;
    const phase = ([kind, name, seconds, text]) =>
      element("div", { class: `phase ${kind}` }, element("span", {}, name), element("span", {}, text),
        element("div", { class: "track" }, element("i", { style: `width:${(100 * seconds) / longest}%` })));
    const parts = [element("h3", {}, trial.title)];
    if (trial.cause) parts.push(element("p", { class: "error" }, trial.cause));
    if (trial.quartiles) {
      parts.push(element("h4", {}, "Kernel time of each iteration"), iterationChart(trial.samples, trial.quartiles));
      parts.push(element("h4", {}, `One iteration (the build took ${trial.build})`), ...trial.phases.map(phase));
    }
    if (trial.validation.length) {
      parts.push(element("h4", {}, "Validation"), ...trial.validation.map((text) => element("p", {}, text)));
    }
    return parts;
  };

  const details = clscope.data("details");
  for (const device of all(".device")) {
    const rows = all("tbody tr", device);
    const select = (chosen) => {
      for (const row of rows) row.setAttribute("aria-selected", row === chosen);
      device.querySelector("aside").replaceChildren(...panel(details[device.dataset.device][chosen.dataset.trial]));
    };
    for (const row of rows) row.addEventListener("focus", () => select(row));
    select(device.querySelector(".is-best") ?? device.querySelector(".is-tied") ?? rows[0]);
    clscope.sortable(device.querySelector("table"));
  }

  const pane = (id) => {
    const root = document.getElementById(id);
    const [choice, views] = [root.querySelector("select"), all(".scroll", root)];
    const show = (index) => {
      choice.selectedIndex = index;
      views.forEach((view, n) => (view.hidden = n !== index));
      clscope.replaceAddress();
    };
    for (const view of views) clscope.navigable(view, ".row");
    choice.addEventListener("change", () => show(choice.selectedIndex));
    return { root, choice, views, show };
  };
  const [files, assemblies] = [pane("files"), pane("assemblies")];
  const light = (file, line) => {
    for (const row of all("#source-tab .lit")) row.classList.remove("lit");
    const source = files.views[file]?.querySelector(`[data-line="${line}"]`);
    const code = all(`[data-file="${file}"][data-line="${line}"]`, assemblies.root);
    for (const row of source ? [source, ...code] : []) row.classList.add("lit");
    return [source, code.find((row) => row.offsetParent) ?? code[0]];
  };
  files.root.addEventListener("click", (event) => {
    const row = event.target.closest(".row");
    const code = row && light(files.choice.selectedIndex, row.dataset.line)[1];
    if (code) {
      assemblies.show(assemblies.views.indexOf(code.closest(".scroll")));
      code.scrollIntoView({ block: "center", inline: "start" });
    }
  });
  assemblies.root.addEventListener("click", (event) => {
    const row = event.target.closest(".row");
    const source = row && light(row.dataset.file, row.dataset.line)[0];
    if (source) {
      files.show(Number(row.dataset.file));
      source.scrollIntoView({ block: "center", inline: "start" });
    }
  });
  clscope.remember("file", "assembly");
}
