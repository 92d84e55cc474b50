// Sizes a card's panels, so that the whole fits its pane.
/** @import { Panel, View } from "./frame" */

const NARROWEST = { globe: 105, inside: 170, map: 230, other: 240 }; // pixels, below which a row wraps
const GUTTER = 12;
const PHONE = 560; // a narrower card is scrolled through, and not shrunk
const SQUEEZED = 0.55;
const SMALLEST = 0.35;

/**
 * Splits a row into lines that fit, the shorter ones first.
 * @param {Panel[]} row @param {View} view @param {number} width
 * @returns {number[]} Each panel's share of its line.
 */
export function shares(row, view, width) {
  const least = (spec) => NARROWEST[spec.kind === "Globe" ? (spec.view ? "globe" : view) : "other"];
  const split = (count) =>
    Array.from({ length: count }, (_, i) =>
      row.slice(Math.floor((i * row.length) / count), Math.floor(((i + 1) * row.length) / count)),
    );
  const total = (line, of) => line.reduce((sum, spec) => sum + of(spec), 0);
  let count = 1;
  while (count < row.length && split(count).some((line) => total(line, least) > width)) count++;
  return split(count).flatMap((line) => line.map((spec) => spec.span / total(line, ({ span }) => span)));
}

export class Layout {
  key = "";
  fit = 1;
  squeeze = 1;

  /** @param {HTMLElement} card */
  constructor(card) {
    this.card = card;
  }

  /**
   * @param {{ spec: Panel, node: HTMLElement, title: HTMLElement, panel: any }[][]} rows
   * @param {{ view: View, width: number, room: number, grow: number }} space `grow` lets pictures exceed
   *   the height that they ask for.
   */
  arrange(rows, space) {
    const key = JSON.stringify([space, rows.map((row) => row.map(({ spec }) => [spec.kind, spec.height]))]);
    // Otherwise it only shrinks, so that a message which wraps now and then does not shake the globes.
    const isNew = key !== this.key;
    if (isNew) [this.key, this.fit, this.squeeze] = [key, 1, 1];
    const excess = () => {
      this.resize(rows, space);
      return space.width < PHONE ? 0 : this.card.offsetHeight - space.room;
    };
    let over = excess();
    if (isNew && over > 0) {
      this.squeeze = SQUEEZED;
      over = excess();
    }
    while (over > 0 && this.fit > SMALLEST) {
      this.fit -= Math.max(0.01, (0.8 * over * this.fit) / this.card.offsetHeight);
      over = excess();
    }
  }

  resize(rows, { view, width, grow }) {
    for (const row of rows) {
      // On a phone, a wide globe would squeeze the one beside it.
      const specs = row.map(({ spec }) =>
        width < PHONE && spec.kind === "Globe" ? { ...spec, span: 1 } : spec,
      );
      const widths = shares(specs, view, width / this.squeeze);
      const tightest = Math.min(
        ...specs.map((spec, c) => (spec.kind === "Globe" ? widths[c] / spec.span : 1)),
      );
      row.forEach(({ spec, node, panel, title }, c) => {
        const share = spec.kind === "Globe" ? tightest * specs[c].span : widths[c]; // globes match across lines
        node.style.width = `${Math.floor(1e4 * widths[c]) / 100}%`;
        panel.resize(Math.max(40, Math.floor(width * share - GUTTER)), grow, this.fit);
        title.style.minHeight = "";
      });
      const tops = row.map(({ node }) => node.offsetTop);
      const heights = row.map(({ title }) => title.offsetHeight);
      row.forEach(({ title }, c) => {
        title.style.minHeight = `${Math.max(...heights.filter((_, other) => tops[other] === tops[c]))}px`;
      });
    }
  }
}
