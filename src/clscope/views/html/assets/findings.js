"use strict";
/* Shows only the findings of the chosen kind that hold every word searched for. */
{
  const kind = document.getElementById("kind");
  const search = document.getElementById("search");
  const cards = [...document.querySelectorAll(".finding")];
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const card of cards) {
      const text = card.textContent.toLowerCase();
      const chosen = !kind.value || card.dataset.kind === kind.value;
      card.hidden = !chosen || !words.every((word) => text.includes(word));
    }
    document.getElementById("nothing").hidden = cards.some((card) => !card.hidden);
  };
  kind.addEventListener("change", filter);
  search.addEventListener("input", filter);
  clscope.remember("kind", "search");
}
