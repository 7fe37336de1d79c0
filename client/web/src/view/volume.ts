// A grid: a coloured sheet if it is flat, and otherwise a cloud, drawn as slices that face the camera.
import {
  type Box3,
  BoxGeometry,
  type BufferGeometry,
  Data3DTexture,
  LinearFilter,
  Mesh,
  PlaneGeometry,
  RedFormat,
  ShaderMaterial,
  Vector3,
} from "three";
import { mergeGeometries } from "three/addons/utils/BufferGeometryUtils.js";
import type { GridDrawing } from "../../gen/orrery/v1/layout_pb";
import type { Arrays } from "../frames";
import { RAMP, RAMP_GLSL } from "./colors";
import type { Figure, Tint } from "./figure";
import { TO_LAMP } from "./viewport";

const SLICES = 96;

const SAMPLE = `
  ${RAMP_GLSL}
  uniform highp sampler3D cells;
  uniform vec3 low, size;
  varying vec3 place;
  float valueAt(vec3 point) { return texture(cells, ((point - low) / size).zyx).r; }`;

const SHEET = {
  vertexShader: `
    varying vec3 place;
    void main() { place = position; gl_Position = projectionMatrix * modelViewMatrix * vec4(position, 1.0); }`,
  fragmentShader: `${SAMPLE}
    void main() {
      gl_FragColor = vec4(rampColor(valueAt(place)), 1.0);
      #include <colorspace_fragment>
    }`,
};

// Slices fill the ball about the domain, from back to front.
const CLOUD = {
  vertexShader: `
    uniform vec3 low, size;
    varying vec3 place;
    void main() {
      place = low + 0.5 * size + 0.5 * length(size) * (position * mat3(viewMatrix));
      gl_Position = projectionMatrix * modelViewMatrix * vec4(place, 1.0);
    }`,
  fragmentShader: `${SAMPLE}
    uniform vec3 toLamp;
    uniform bool isSmoke;
    uniform float zero;
    void main() {
      if (any(lessThan(place, low)) || any(greaterThan(place, low + size))) discard;
      float value = valueAt(place), strength = abs(value - zero) / max(zero, 1.0 - zero);
      if (strength < 0.006) discard;
      vec3 stride = 0.025 * length(size) * toLamp;
      float light = exp(-1.1 * (valueAt(place + stride) + valueAt(place + 2.0 * stride) + valueAt(place + 4.0 * stride)));
      vec3 color = isSmoke ? mix(vec3(0.12, 0.16, 0.27), vec3(0.96, 0.93, 0.85), light) : rampColor(value);
      gl_FragColor = vec4(color, 1.0 - exp(-(isSmoke ? 80.0 : 40.0 * strength) * strength / ${SLICES}.0));
      #include <colorspace_fragment>
    }`,
  transparent: true,
  depthWrite: false,
};

export function flatAxis({ cells }: GridDrawing): number {
  return cells.indexOf(1n);
}

export class Volume implements Figure {
  readonly object: Mesh;
  readonly arrays = [];
  readonly reach = 0;
  readonly isCloud: boolean;
  private cells: { value: Data3DTexture | null } = { value: null };
  private isSmoke = { value: false };
  private zero = { value: 0 };

  constructor(drawing: GridDrawing, domain: Box3) {
    const { cells, isSmoke, zero } = this,
      axis = flatAxis(drawing),
      size = domain.getSize(new Vector3());
    this.isCloud = axis < 0;
    let geometry: BufferGeometry;
    if (this.isCloud) {
      geometry = mergeGeometries(
        Array.from({ length: SLICES }, (_, i) =>
          new PlaneGeometry(2, 2).translate(0, 0, (2 * i + 1) / SLICES - 1),
        ),
      );
    } else {
      geometry = new BoxGeometry(...size.clone().setComponent(axis, 0).toArray()).translate(
        ...domain.getCenter(new Vector3()).toArray(),
      );
    }
    const uniforms = {
      cells,
      isSmoke,
      zero,
      low: { value: domain.min },
      size: { value: size },
      toLamp: { value: TO_LAMP },
      ramp: { value: RAMP },
    };
    const material = new ShaderMaterial({ uniforms, ...(this.isCloud ? CLOUD : SHEET) });
    material.addEventListener("dispose", () => cells.value?.dispose());
    this.object = Object.assign(new Mesh(geometry, material), { frustumCulled: false, renderOrder: 1 });
  }

  show(arrays: Arrays, tint: Tint | undefined): void {
    this.object.visible = tint !== undefined;
    if (!tint) return;
    const [x, y, z] = arrays.get(tint.name)?.shape ?? [],
      {
        values,
        scale: { low, span },
      } = tint;
    let texture = this.cells.value;
    if (texture?.image.data?.length !== values.length) {
      texture?.dispose();
      texture = this.cells.value = new Data3DTexture(new Uint8Array(values.length), z, y, x);
      Object.assign(texture, {
        format: RedFormat,
        minFilter: LinearFilter,
        magFilter: LinearFilter,
        unpackAlignment: 1,
      });
    }
    const bytes = new Uint8ClampedArray((texture.image.data as Uint8Array).buffer);
    for (let i = 0; i < values.length; ++i) bytes[i] = (255 * (values[i] - low)) / span;
    texture.needsUpdate = true;
    this.isSmoke.value = tint.name === "smoke";
    this.zero.value = Math.min(Math.max(-low / span, 0), 1);
  }
}
