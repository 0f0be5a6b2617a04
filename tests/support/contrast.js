/* The visible texts whose contrast is under 4.5:1, as WCAG 2 defines it, each with its ratio. */
() => {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const painted = (layers) => {
    for (const [colour, opacity] of [["white", 1], ...layers]) {
      Object.assign(canvas, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => {
      const level = byte / 255;
      return level <= 0.04045 ? level / 12.92 : ((level + 0.055) / 1.055) ** 2.4;
    });
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const faint = new Map();
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const parent = texts.currentNode.parentElement;
    if (!texts.currentNode.data.trim() || !parent.checkVisibility({ visibilityProperty: true })) continue;
    const [behind, own] = [[], getComputedStyle(parent)];
    let opacity = 1;
    for (let each = parent; each; each = each.parentElement) {
      const style = getComputedStyle(each);
      const box = each.matches("svg g") && each.querySelector(":scope > rect");
      if (box) behind.unshift([getComputedStyle(box).fill, Number(getComputedStyle(box).opacity)]);
      behind.unshift([style.backgroundColor, 1]);
      opacity *= style.opacity;
    }
    const ink = parent.matches("svg text") ? own.fill : own.color;
    const [back, front] = [painted(behind), painted([...behind, [ink, opacity]])];
    const ratio = Math.max(back / front, front / back);
    if (ratio < 4.5) faint.set(`${ink} ${back}`, `${texts.currentNode.data.trim()}: ${ratio.toFixed(2)}`);
  }
  return [...faint.values()];
}
