// Charts in SVG. Widths are shares of the box and labels are HTML, so text never stretches.

import { h, svg } from "../../public/dom.js";
import { number, percent } from "../text.js";

const HEIGHT = 150;

/** Rows of `{ label, count, series, href }`, each with its share of the whole. */
export function bars(rows) {
  const most = Math.max(1, ...rows.map((row) => row.count));
  const total = rows.reduce((sum, row) => sum + row.count, 0);
  const item = ({ label, count, series, href }) =>
    h(
      "li",
      h("a", { href }, label),
      svg("svg", { height: 10, "aria-hidden": "true" }, svg("rect", { "data-series": series, width: `${(100 * count) / most}%`, height: 10, rx: 3 })),
      h("strong.figure", number(count)),
      h("span.figure.muted", percent(count / (total || 1))),
    );
  return h("ul.bars", rows.map(item));
}

function roundedUp(value) {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(value || 1) - 0.7));
  return Math.max(2, Math.ceil(value / step) * step);
}

/** Columns of `{ label, parts: [{ series, name, count }] }`, stacked from the bottom up. */
export function columns(title, stacks) {
  const sum = ({ parts }) => parts.reduce((total, part) => total + part.count, 0);
  const top = roundedUp(Math.max(...stacks.map(sum)));
  const slot = 100 / stacks.length;
  const column = ({ label, parts }, place) => {
    let y = HEIGHT;
    return parts.filter((part) => part.count).map(({ series, name, count }) => {
      const height = (HEIGHT * count) / top;
      y -= height;
      const box = { x: `${slot * (place + 0.14)}%`, width: `${slot * 0.72}%`, y, height };
      return svg("rect", { "data-series": series, ...box }, svg("title", `${label} · ${name}: ${number(count)}`));
    });
  };
  const grid = [0, 0.5, 1].map((share) => svg("line", { x1: "0", x2: "100%", y1: String(HEIGHT * share), y2: String(HEIGHT * share) }));
  const every = Math.ceil(stacks.length / 5);
  const ticks = stacks.map(({ label }, place) =>
    place % every === 0 && svg("text", { x: `${slot * (place + 0.5)}%`, y: HEIGHT + 18 }, label),
  );
  return h(
    "div.columns",
    h("div.scale.figure", { "aria-hidden": "true" }, [top, top / 2, 0].map((value) => h("span", number(value)))),
    svg("svg", { height: HEIGHT + 22, role: "img", "aria-label": title }, grid, stacks.map(column), ticks),
  );
}
