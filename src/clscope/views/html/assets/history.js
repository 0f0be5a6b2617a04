"use strict";
/* Keeps pickers and filters in step with what a page shows, across Back and Reload.
 *
 * A browser that loads a page again puts the old values back into its controls, after the scripts
 * have run and without an event. So that is switched off, and the page keeps the values itself, in
 * its entry of the history. */
(() => {
  const remembered = [];
  const property = (control) => (control.type === "checkbox" ? "checked" : "value");

  function record(method, address) {
    const values = Object.fromEntries(remembered.map((control) => [control.id, control[property(control)]]));
    try {
      history[method]({ ...history.state, ...values }, "", address);
    } catch (error) {
      if (error.name !== "SecurityError") throw error; /* Safari limits how often this may be done. */
    }
  }

  Object.assign(clscope, {
    /* `address` is like "#source/3". Without one, only the controls' values are brought up to date. */
    replaceAddress: (address) => record("replaceState", address),
    pushAddress: (address) => record("pushState", address),

    /* Gives these controls, in order, the values that they had, as if the user had chosen them. */
    remember(...ids) {
      const saved = { ...history.state };
      const controls = ids.map((id) => document.getElementById(id)).filter(Boolean);
      for (const control of controls) {
        const value = saved[control.id];
        const isOffered = !control.options || [...control.options].some((option) => option.value === value);
        if (value !== undefined && isOffered && value !== control[property(control)]) {
          control[property(control)] = value;
          for (const type of ["input", "change"]) control.dispatchEvent(new Event(type));
        }
      }
      remembered.push(...controls);
      for (const control of controls) {
        for (const type of ["input", "change"]) control.addEventListener(type, () => clscope.replaceAddress());
      }
    },
  });

  document.addEventListener("DOMContentLoaded", () => {
    for (const control of document.querySelectorAll("input, select")) control.setAttribute("autocomplete", "off");
  });
})();
