// What Python sends: the dataclasses of frame.py, fields.py, charts.py and controls.py, with flat arrays.

export type Vector = number[];
/** Nine numbers, row by row. */
export type Matrix = number[];
export type View = "globe" | "map" | "inside";
/** The longitude and latitude in the centre, in degrees, and the zoom. */
export type Camera = number[];
// biome-ignore lint/suspicious/noExplicitAny: a trait holds any JSON
export type State = Record<string, any>;

export interface Field {
  kind: "Colours" | "Scalars" | "Labels";
  rank: number;
  values: ArrayLike<number>;
  palette?: ArrayLike<number>;
  limits?: number[];
  name?: string;
  names?: string[];
  smooth?: boolean;
}

export interface Mark {
  kind: "Markers" | "Arrows" | "Arcs" | "Polyline";
  colour: string;
  points?: ArrayLike<number>;
  labels?: string[];
  size?: number;
  width?: number;
  hollow?: boolean;
  filled?: boolean;
  dashed?: boolean;
  see_through?: boolean;
}

export interface Series {
  kind: "Line" | "Dots" | "Bars" | "Rule" | "Cells";
  x: ArrayLike<number>;
  y: ArrayLike<number>;
  colour: string;
  name?: string;
}

/** A Globe, a Chart or a Table. */
export interface Panel {
  kind: "Globe" | "Chart" | "Table";
  title: string;
  caption: string;
  span: number;
  height?: number;
  field?: Field;
  backdrop?: Field;
  marks?: Mark[];
  edges?: "mesh" | "cells";
  pick?: string;
  pen?: string;
  view?: View;
  focus?: Vector;
  zoom?: number;
  turned?: Matrix;
  follows?: boolean;
  legend?: boolean;
  score?: { text: string; label: string; fraction: number | null; colour: string };
  series?: Series[];
  stacked?: boolean;
  polar?: boolean;
}

export interface Control {
  kind: "Slider" | "Choice" | "Toggle" | "Button" | "Play" | "Upload";
  label?: string;
  trait?: string;
  low?: number;
  high?: number;
  step?: number;
  unit?: string;
  options?: [string, unknown][];
  colour?: string;
  state?: State;
  tooltip?: string;
  is_random?: boolean;
}

export interface Frame {
  title: string;
  hint: string;
  message: string;
  rows: Panel[][];
  controls: Control[][];
  state: State;
  unfinished?: boolean;
  again_after?: number;
}
