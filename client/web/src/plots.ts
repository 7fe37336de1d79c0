// Energies, and any one diagnostic, against time.
import uPlot from "uplot";
import { ElementType } from "../gen/orrery/v1/frame_pb";
import type { Layout } from "../gen/orrery/v1/layout_pb";
import { choice, h } from "./dom";
import { short, withUnit } from "./format";
import type { Frame } from "./frames";
import { GROUP_COLORS } from "./view/colors";

const MOST_SAMPLES = 3000;

// Values of a system's first copy come with those of all copies.
const MOST_COPIES = 100_000;

interface Series {
  label: string;
  read: (frame: Frame) => number;
  values: (number | null)[];
  array?: string;
}

function seriesOf(layout: Layout): Series[] {
  return layout.groups.flatMap(({ name, arrays, diagnostics }) => [
    ...arrays
      .filter(
        ({ sentByDefault, shape, type }) =>
          sentByDefault && type === ElementType.FLOAT64 && shape.length === 1 && shape[0] <= MOST_COPIES,
      )
      .map((array) => ({
        label: withUnit(`${name}.${array.name}`, array.unit),
        array: `${name}.${array.name}`,
        read: (frame: Frame) => frame.groups.get(name)?.arrays.get(array.name)?.values[0] ?? NaN,
        values: [],
      })),
    ...diagnostics.map((entry) => ({
      label: withUnit(`${name}.${entry.name}`, entry.unit),
      read: (frame: Frame) => frame.groups.get(name)?.diagnostics[entry.name] ?? NaN,
      values: [],
    })),
  ]);
}

// Each is summed over the groups.
function energiesOf(layout: Layout): Series[] {
  const present = ["kinetic", "potential", "elastic"].filter((kind) =>
    layout.groups.some((group) => group.diagnostics.some(({ name }) => name === `${kind}_energy`)),
  );
  const sum = (label: string, kinds: string[]): Series => ({
    label,
    read: (frame) =>
      [...frame.groups.values()]
        .flatMap((group) => kinds.map((kind) => group.diagnostics[`${kind}_energy`] ?? 0))
        .reduce((a, b) => a + b, 0),
    values: [],
  });
  return present.length ? [...present.map((kind) => sum(kind, [kind])), sum("total", present)] : [];
}

class Chart {
  readonly element = h("div", { className: "chart" });
  private plot: uPlot;

  constructor(
    public series: Series[],
    signal: AbortSignal,
  ) {
    const axis: uPlot.Axis = {
      stroke: "#94a1b9",
      grid: { stroke: "#252e40", width: 1 },
      ticks: { show: false },
      font: "11px system-ui",
    };
    // With no cursor on it, the legend has the newest values.
    const value = (plot: uPlot, number: number | null, line: number, at: number | null) => {
      const shown = at === null ? (plot.data?.[line]?.at(-1) ?? null) : number;
      return shown === null ? "" : short(shown, 5);
    };
    const ticks = (_: uPlot, numbers: number[]) => {
      const digits = Math.log10(Math.max(...numbers.map(Math.abs)) / (numbers[1] - numbers[0]));
      return numbers.map((number) => short(number, Math.min(Math.max(Math.ceil(digits || 1) + 1, 2), 7)));
    };
    this.plot = new uPlot(
      {
        width: 300,
        height: 160,
        scales: { x: { time: false } },
        cursor: { drag: { x: false } },
        axes: [
          { ...axis, size: 28, values: ticks },
          { ...axis, size: 62, values: ticks },
        ],
        series: [
          { label: "t (s)", value },
          ...series.map(({ label }, i) => ({
            label: series.length > 1 ? label : "value",
            stroke: label === "total" ? "#e2e8f3" : GROUP_COLORS[i],
            width: 1.6,
            value,
            points: { show: false },
          })),
        ],
      },
      [[], ...series.map(() => [])],
      this.element,
    );
    const observer = new ResizeObserver(
      ([
        {
          contentRect: { width },
        },
      ]) => {
        if (width !== this.plot.width)
          this.plot.setSize({ width, height: Math.min(Math.max(0.36 * width, 160), 440) });
      },
    );
    observer.observe(this.element);
    signal.addEventListener("abort", () => {
      observer.disconnect();
      this.plot.destroy();
    });
  }

  draw(times: number[]): void {
    this.plot.setData([times, ...this.series.map(({ values }) => values)]);
  }
}

export class Plots {
  readonly element = h("div");
  private times: number[] = [];
  private series: Series[];
  private charts: Chart[] = [];
  private gap = 0;

  constructor(layout: Layout, signal: AbortSignal) {
    const energies = energiesOf(layout),
      own = seriesOf(layout);
    this.series = [...energies, ...own];
    if (energies.length) {
      this.charts.push(new Chart(energies, signal));
      this.element.append(h("h2", {}, "Energy (J)"), this.charts[0].element);
    }
    if (own.length === 0) return;
    const probe = own.findIndex(({ label }) => label.startsWith("probes."));
    const momentum = own[0].array ? 0 : own.findLastIndex(({ label }) => label.includes(".momentum_z"));
    const first = probe >= 0 ? probe : Math.max(momentum, 0);
    const chart = new Chart([own[first]], signal);
    const select = choice(
      "Diagnostic",
      own.map(({ label }, i) => [String(i), label]),
      (index) => {
        chart.series = [own[Number(index)]];
        this.draw();
      },
    );
    select.value = String(first);
    this.charts.push(chart);
    this.element.append(h("h2", {}, "Diagnostic"), select, chart.element);
  }

  arrays(): string[] {
    return this.series.flatMap(({ array }) => array ?? []);
  }

  add(frame: Frame): void {
    const { times } = this;
    if (frame.step === 0) this.gap = 0;
    // It has been reset or changed, or the newest sample is too near the one before it to stay.
    if (times.length > 1 && times[times.length - 1] - times[times.length - 2] < this.gap)
      this.keep((i) => i < times.length - 1);
    if (frame.time <= times[times.length - 1]) this.keep((i) => times[i] < frame.time);
    if (times.length >= MOST_SAMPLES) {
      this.keep((i) => i % 2 === 0);
      this.gap = (frame.time - times[0]) / MOST_SAMPLES;
    }
    this.times.push(frame.time);
    for (const { read, values } of this.series) {
      const value = read(frame);
      values.push(Number.isFinite(value) ? value : null);
    }
  }

  draw(): void {
    for (const chart of this.charts) chart.draw(this.times);
  }

  private keep(stays: (index: number) => boolean): void {
    for (const series of this.series) series.values = series.values.filter((_, i) => stays(i));
    this.times = this.times.filter((_, i) => stays(i));
  }
}
