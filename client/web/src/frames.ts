// Frames as typed arrays.
import { ElementType, type Frame as Part } from "../gen/orrery/v1/frame_pb";
import type { Layout } from "../gen/orrery/v1/layout_pb";
import type { WatchResponse } from "../gen/orrery/v1/service_pb";

export interface Table {
  values: Float32Array | Float64Array | Uint32Array;
  shape: number[];
}
export type Arrays = Map<string, Table>;

export interface Frame {
  step: number;
  time: number;
  layout: Layout;
  groups: Map<string, { arrays: Arrays; diagnostics: Record<string, number> }>;
}

function allocate(type: ElementType, shape: number[]): Table {
  const Kind =
    type === ElementType.FLOAT32 ? Float32Array : type === ElementType.FLOAT64 ? Float64Array : Uint32Array;
  return { values: new Kind(shape.reduce((a, b) => a * b, 1)), shape };
}

function add(part: Part, frame: Frame): void {
  for (const [name, { arrays, diagnostics }] of Object.entries(part.groups)) {
    const group = frame.groups.get(name) ?? { arrays: new Map<string, Table>(), diagnostics };
    Object.assign(group.diagnostics, diagnostics);
    frame.groups.set(name, group);
    for (const [key, { type, shape, data, offset }] of Object.entries(arrays)) {
      const table = group.arrays.get(key) ?? allocate(type, shape.map(Number));
      group.arrays.set(key, table);
      new Uint8Array(table.values.buffer).set(data, Number(offset));
    }
  }
}

export async function* join(answers: AsyncIterable<WatchResponse>): AsyncGenerator<Frame> {
  let layout: Layout | undefined, frame: Frame | undefined;
  for await (const answer of answers) {
    layout = answer.layout ?? layout;
    if (!answer.frame || !layout) continue;
    frame ??= { step: Number(answer.frame.step), time: answer.frame.time, layout, groups: new Map() };
    add(answer.frame, frame);
    if (answer.frame.more) continue;
    yield frame;
    frame = undefined;
  }
}

/** One number for each of so many rows or cells. A vector or a tensor counts as its norm. */
export function magnitudes({ values }: Table, rows: number): Float32Array {
  const columns = values.length / rows;
  if (columns === 1) return values instanceof Float32Array ? values : new Float32Array(values);
  const result = new Float32Array(rows);
  for (let row = 0, at = 0; row < rows; ++row) {
    let sum = 0;
    for (let column = 0; column < columns; ++column, ++at) sum += values[at] * values[at];
    result[row] = Math.sqrt(sum);
  }
  return result;
}
