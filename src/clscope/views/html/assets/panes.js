"use strict";
/* Panes that can be resized, and whose lines can be reached by keyboard. */
(() => {
  const NARROWEST = 120;
  const KEY_STEP = 40;
  const widthOf = (pane) => pane.getBoundingClientRect().width;

  /* Puts a handle on a pane's left edge. It is inside the pane, so that it is hidden with it. */
  function addHandle(pane) {
    const all = [...pane.parentElement.children];
    const handle = clscope.element("div", {
      class: "handle", role: "separator", tabindex: 0, "aria-orientation": "vertical",
      "aria-label": "Resize the panes", title: "Drag to resize; double-click to undo",
    });
    const move = (distance) => {
      const shown = all.filter((each) => !each.hidden);
      const widths = shown.map(widthOf);
      const at = shown.indexOf(pane);
      if (at < 1) return;
      const moved = Math.max(NARROWEST - widths[at - 1], Math.min(distance, widths[at] - NARROWEST));
      widths[at - 1] += moved;
      widths[at] -= moved;
      /* The shares have a mean of 1, so a pane that is hidden now gets a fair one when it returns. */
      const mean = widths.reduce((a, b) => a + b) / widths.length;
      shown.forEach((each, n) => (each.style.flex = `${widths[n] / mean} 1 0`));
      handle.setAttribute("aria-valuenow", Math.round((100 * widths[at - 1]) / (widths[at - 1] + widths[at])));
    };
    handle.addEventListener("pointerdown", (event) => {
      event.preventDefault();
      handle.setPointerCapture(event.pointerId);
    });
    handle.addEventListener("pointermove", (event) => {
      if (handle.hasPointerCapture(event.pointerId)) move(event.clientX - pane.getBoundingClientRect().x);
    });
    handle.addEventListener("keydown", (event) => {
      const distance = { ArrowLeft: -KEY_STEP, ArrowRight: KEY_STEP }[event.key];
      if (distance && !event.altKey) move(distance);
    });
    handle.addEventListener("dblclick", () => all.forEach((each) => (each.style.flex = "")));
    pane.prepend(handle);
  }

  /* Makes `scroller` one stop for Tab. In it, the arrow keys, Page Up, Page Down, Home and End move
   * the focus among the rows that `selector` picks, and Enter or Space clicks the row. */
  clscope.navigable = (scroller, selector) => {
    scroller.tabIndex = 0;
    scroller.addEventListener("keydown", (event) => {
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      const focused = event.target.matches(selector) ? event.target : null;
      if (focused && ["Enter", " "].includes(event.key)) {
        event.preventDefault();
        return focused.click();
      }
      const page = Math.floor(scroller.clientHeight / parseFloat(getComputedStyle(scroller).lineHeight)) - 1;
      const by = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
      const rows = by ? [...scroller.querySelectorAll(selector)] : [];
      if (!rows.length) return;
      event.preventDefault();
      const index = focused || !Number.isFinite(by) ? rows.indexOf(focused) + by : startingRow(scroller, rows);
      clscope.focusRow(rows[Math.max(0, Math.min(index, rows.length - 1))]);
    });
  };

  /* The index of the first lit row that is in sight, or else of the first row that is. */
  function startingRow(scroller, rows) {
    const { top, bottom } = scroller.getBoundingClientRect();
    const topOf = (row) => row.getBoundingClientRect().top;
    const lit = rows.findIndex((row) => row.classList.contains("lit") && topOf(row) >= top && topOf(row) < bottom);
    if (lit >= 0) return lit;
    /* A binary search, since asking for a row's position makes the browser lay its block out. */
    let [low, high] = [0, rows.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = topOf(rows[middle]) < top ? [middle + 1, high] : [low, middle];
    }
    return low;
  }

  clscope.focusRow = (row) => {
    row.tabIndex = -1;
    row.focus({ preventScroll: true });
    row.scrollIntoView({ block: "nearest" });
  };

  document.addEventListener("DOMContentLoaded", () => document.querySelectorAll(".panes > .pane + .pane").forEach(addHandle));
})();
