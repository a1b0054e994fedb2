// One plot over time, as SVG: stacked bars or lines. The pointer or the arrow keys read a step's values.
import { byId, html, svg } from "./dom.js";
import { moment } from "./format.js";

/**
 * @typedef {object} Trace
 * @property {string} name
 * @property {string} tone a colour's class
 * @property {(number | null)[]} values one for each step; null where nothing was measured
 * @property {number | null} overall for the whole period
 *
 * @typedef {object} Chart
 * @property {"bars" | "lines" | "log"} kind
 * @property {number} from
 * @property {number} step
 * @property {Trace[]} traces
 * @property {(value: number | null) => string} format
 * @property {number} least the axis reaches at least this high
 *
 * @typedef {{ticks: number[], y: (value: number) => number}} Axis
 */

const HEIGHT = 160;
const MARGIN = { left: 52, right: 2, top: 10, bottom: 22 };
const FLOOR = HEIGHT - MARGIN.bottom;

/** @param {number} share of the plot's height */
const heightAt = (share) => FLOOR - share * (FLOOR - MARGIN.top);

/** @param {number} highest @returns {Axis} */
function linearAxis(highest) {
  const unit = 10 ** Math.floor(Math.log10(highest / 2));
  const half = unit * ([1, 2, 3, 4, 5].find((factor) => 2 * factor * unit >= highest) ?? 10);
  return { ticks: [0, half, 2 * half], y: (value) => heightAt(value / (2 * half)) };
}

/** @param {number} lowest @param {number} highest @returns {Axis} */
function logAxis(lowest, highest) {
  const low = Math.floor(Math.log10(lowest));
  const decades = Math.max(Math.ceil(Math.log10(highest)) - low, 1);
  const powers = Array.from({ length: decades + 1 }, (_, i) => 10 ** (low + i));
  return {
    ticks: powers.filter((_, i) => decades <= 5 || i % 2 === 0),
    y: (value) => heightAt((Math.log10(value) - low) / decades),
  };
}

/** @param {Trace[]} traces @param {number} step */
const stacked = (traces, step) => traces.reduce((sum, trace) => sum + (trace.values[step] ?? 0), 0);

/** @param {Chart} chart */
function measured({ kind, traces }) {
  const values =
    kind === "bars"
      ? traces[0].values.map((_, i) => stacked(traces, i) || null)
      : traces.flatMap((t) => t.values);
  return values.flatMap((value) => (value === null ? [] : [value]));
}

/** @param {Trace[]} traces @param {(step: number) => number} x @param {Axis} axis */
function drawBars(traces, x, { y }) {
  const width = (x(1) - x(0)) * 0.76;
  return traces.map((trace, place) => {
    const bars = trace.values.map((value, i) => {
      const base = stacked(traces.slice(0, place), i);
      return value ? `M${x(i) - width / 2} ${y(base)}V${y(base + value)}h${width}V${y(base)}z` : "";
    });
    return svg("path", { class: `bar ${trace.tone}`, d: bars.join("") });
  });
}

/** A line breaks where nothing was measured, and a lone value is a dot.
 * @param {Trace[]} traces @param {(step: number) => number} x @param {Axis} axis */
function drawLines(traces, x, { y }) {
  return [...traces].reverse().flatMap(({ values, tone }) => {
    let line = "";
    let dots = "";
    values.forEach((value, i) => {
      if (value === null) return;
      const follows = typeof values[i - 1] === "number";
      line += `${follows ? "L" : "M"}${x(i)} ${y(value)}`;
      if (!follows && typeof values[i + 1] !== "number") dots += `M${x(i)} ${y(value)}h0`;
    });
    return [
      svg("path", { class: `line ${tone}`, d: line }),
      svg("path", { class: `line dots ${tone}`, d: dots }),
    ];
  });
}

export class Plot {
  /** @type {Chart | undefined} */
  #chart;
  /** @type {number | null} the step being read */
  #cursor = null;
  #canvas = svg("svg", { class: "plot", role: "img", tabindex: 0 });
  #legend = html("div", "legend");
  #title;

  /** @param {string} id of the element to draw in, which follows its heading */
  constructor(id) {
    const holder = byId(id);
    this.#title = holder.previousElementSibling?.textContent;
    holder.append(this.#canvas, this.#legend);
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
    this.#canvas.addEventListener("pointermove", (event) => {
      const left = event.clientX - this.#canvas.getBoundingClientRect().left - MARGIN.left;
      this.#point(Math.floor(left / this.#stepWidth));
    });
    this.#canvas.addEventListener("keydown", ({ key }) => {
      if (key === "ArrowLeft" || key === "ArrowRight")
        this.#point((this.#cursor ?? this.#steps) + (key === "ArrowLeft" ? -1 : 1));
    });
    for (const type of ["pointerleave", "blur"]) this.#canvas.addEventListener(type, () => this.#point(null));
  }

  /** @param {Chart} chart */
  update(chart) {
    this.#chart = chart;
    this.#point(this.#cursor);
  }

  get #steps() {
    return this.#chart?.traces[0].values.length ?? 1;
  }

  get #stepWidth() {
    return (this.#canvas.clientWidth - MARGIN.left - MARGIN.right) / this.#steps;
  }

  /** @param {number | null} step */
  #point(step) {
    this.#cursor = step === null ? null : Math.min(Math.max(step, 0), this.#steps - 1);
    this.#draw();
  }

  #draw() {
    if (!this.#chart) return;
    const chart = this.#chart;
    const values = measured(chart);
    const highest = Math.max(chart.least, ...values);
    const axis = chart.kind === "log" ? logAxis(Math.min(highest, ...values), highest) : linearAxis(highest);
    const x = (/** @type {number} */ step) => MARGIN.left + (step + 0.5) * this.#stepWidth;
    const middle = { x: x(this.#steps / 2), y: heightAt(0.7), "text-anchor": "middle" };
    const cursor = this.#cursor === null ? [] : [x(this.#cursor)];
    this.#canvas.replaceChildren(
      ...this.#frame(chart, axis),
      ...(chart.kind === "bars" ? drawBars : drawLines)(chart.traces, x, axis),
      ...cursor.map((at) => svg("path", { class: "cursor", d: `M${at} ${MARGIN.top}V${FLOOR}` })),
      ...(values.length ? [] : [svg("text", middle, "Nothing in this period")]),
    );
    this.#describe(chart);
  }

  /** @param {Chart} chart @param {Axis} axis */
  #frame({ from, step, format }, { ticks, y }) {
    const right = this.#canvas.clientWidth - MARGIN.right;
    const end = this.#cursor === null ? "now" : `reading ${moment(from + this.#cursor * step, step < 60)}`;
    return [
      ...ticks.flatMap((tick) => [
        svg("path", { class: "rule", d: `M${MARGIN.left} ${y(tick)}H${right}` }),
        svg("text", { x: MARGIN.left - 6, y: y(tick) + 4, "text-anchor": "end" }, format(tick)),
      ]),
      svg("text", { x: MARGIN.left, y: HEIGHT - 7 }, moment(from)),
      svg("text", { x: right, y: HEIGHT - 7, "text-anchor": "end" }, end),
    ];
  }

  /** @param {Chart} chart */
  #describe({ traces, format }) {
    const cursor = this.#cursor;
    const readings = traces.map((t) => `${t.name} ${format(cursor === null ? t.overall : t.values[cursor])}`);
    this.#legend.replaceChildren(...traces.map((t, i) => html("span", "", html("i", t.tone), readings[i])));
    this.#canvas.setAttribute("aria-label", `${this.#title}: ${readings.join(", ")}`);
  }
}
