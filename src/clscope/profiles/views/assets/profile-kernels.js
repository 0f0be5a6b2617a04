"use strict";
/* What a profile of kernels adds to the page: counts and the GPU model beside each source line. */
(() => {
  const byKernel = new Map(
    profile.kernels.map(([name, lines]) => [name, new Map(lines.map(([file, line, facts]) => [`${file}:${line}`, facts]))]));
  const has = (name) => profile.kernels.some(([, lines]) => lines.some(([, , facts]) => facts[name]));
  const [hasCounts, hasModel] = [has("runs"), has("model")];
  const factsOf = (f, file, line) => byKernel.get(f.kernel)?.get(`${file}:${line}`);
  const sentence = (text) =>
    `${text[0].toUpperCase()}${text.slice(1)}.`.split("`").map((words, index) => (index % 2 ? h("code", {}, words) : words));
  const part = (title, items) => items?.length > 0 && h("div", {}, h("b", {}, title), items.join("; "));

  profile.lineFacts = {
    of: factsOf,
    headings: () => [hasCounts && h("span", { class: "runs" }, "Runs"), hasModel && h("span", { class: "flag" }, "GPU model")],
    cells(facts) {
      const worst = facts?.flags?.reduce((best, each) => (each[0] > best[0] ? each : best));
      return [
        hasCounts && h("span", { class: facts?.runs?.[0] === 0 ? "runs never" : "runs" }, facts?.runs?.[1]),
        hasModel && h("span", { class: "flag" }, worst && h("span", { class: "badge notable" }, worst[1])),
      ];
    },
    below: (facts) =>
      (facts?.hints ?? []).map(([kind, message, help]) =>
        h("div", { class: "callout" }, h("b", {}, `${kind} (model) `), sentence(message), h("span", { class: "muted" }, ` Try: ${help}.`))),
    details: (facts) => [
      part("Counts", facts?.runs && [`ran ${profile.number(facts.runs[0])} times`, ...facts.counts]),
      part("GPU model", facts?.model),
    ],
    isDetailed: hasCounts || hasModel,
  };

  for (const view of ["model", "host"]) if (byId(`${view}-view`)) profile.views[view] = () => {};
})();
