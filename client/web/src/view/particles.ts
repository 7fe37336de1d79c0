// Points as lit balls, each a single sprite.
import {
  BufferGeometry,
  type Color,
  MeshDepthMaterial,
  Points,
  ShaderMaterial,
  UniformsLib,
  UniformsUtils,
  Vector2,
} from "three";
import type { PointsDrawing } from "../../gen/orrery/v1/layout_pb";
import type { Arrays } from "../frames";
import { RAMP, RAMP_GLSL } from "./colors";
import { type Figure, type Tint, upload } from "./figure";
import { Tubes } from "./tubes";
import { SHADOW_PIXELS, SHADOW_REACH, TO_LAMP, type Viewport } from "./viewport";

const VERTEX = `
  #include <common>
  #include <shadowmap_pars_vertex>
  ${RAMP_GLSL}
  attribute float value;
  uniform float radius, focalLength;
  uniform vec2 range;
  uniform vec3 color, toLamp;
  varying vec3 tint;
  void main() {
    vec4 center = modelMatrix * vec4(position, 1.0);
    gl_Position = projectionMatrix * viewMatrix * center;
    gl_PointSize = max(2.0 * radius * focalLength / gl_Position.w, 1.5);
    tint = range.y > 0.0 ? rampColor((value - range.x) / range.y) : color;
    // Looked up nearer the lamp, so that neighbours in a surface do not shade each other.
    vec4 worldPosition = center + vec4(3.0 * radius * toLamp, 0.0);
    vec3 transformedNormal = vec3(0.0, 0.0, 1.0);
    #include <shadowmap_vertex>
  }`;

const FRAGMENT = `
  #include <common>
  #include <packing>
  #include <lights_pars_begin>
  #include <shadowmap_pars_fragment>
  #include <shadowmask_pars_fragment>
  uniform vec3 toLamp;
  varying vec3 tint;
  void main() {
    vec2 at = vec2(2.0, -2.0) * (gl_PointCoord - 0.5);
    if (dot(at, at) > 1.0) discard;
    vec3 normal = normalize(vec3(0.7 * at, sqrt(1.0 - 0.49 * dot(at, at))));
    vec3 lamp = mat3(viewMatrix) * toLamp;
    float lit = getShadowMask();
    float gleam = pow(max(dot(normal, normalize(lamp + vec3(0.0, 0.0, 1.0))), 0.0), 40.0);
    gl_FragColor = vec4(tint * (0.2 + 0.26 * normal.z + 0.7 * lit * (0.3 + 0.7 * max(dot(normal, lamp), 0.0))) + 0.1 * lit * gleam, 1.0);
    #include <colorspace_fragment>
  }`;

export class Particles implements Figure {
  readonly object: Points;
  readonly arrays: string[];
  readonly reach: number;
  private links = new Tubes(0xa8bad6);
  private radius = { value: 0 };
  private range = { value: new Vector2() };

  constructor(
    private drawing: PointsDrawing,
    color: Color,
    private viewport: Viewport,
  ) {
    const { radius, range } = this;
    this.arrays = ["position", drawing.links];
    this.reach = drawing.radius;
    const uniforms = {
      ...UniformsUtils.clone(UniformsLib.lights),
      ...{
        radius,
        range,
        focalLength: viewport.focalLength,
        color: { value: color },
        toLamp: { value: TO_LAMP },
        ramp: { value: RAMP },
      },
    };
    this.object = new Points(
      new BufferGeometry(),
      new ShaderMaterial({ uniforms, vertexShader: VERTEX, fragmentShader: FRAGMENT, lights: true }),
    );
    const depth = new MeshDepthMaterial();
    depth.onBeforeCompile = (shader) => {
      shader.uniforms.radius = radius;
      const size = `gl_PointSize = radius * ${(SHADOW_PIXELS / SHADOW_REACH).toFixed(1)};`;
      shader.vertexShader = shader.vertexShader.replace(
        "void main() {",
        `uniform float radius; void main() { ${size}`,
      );
      shader.fragmentShader = shader.fragmentShader.replace(
        "void main() {",
        "$& if (length(gl_PointCoord - 0.5) > 0.5) discard;",
      );
    };
    Object.assign(this.object, {
      customDepthMaterial: depth,
      castShadow: true,
      receiveShadow: true,
      frustumCulled: false,
    });
    this.object.add(this.links);
  }

  show(arrays: Arrays, tint: Tint | undefined, share: number): void {
    const position = arrays.get("position"),
      links = arrays.get(this.drawing.links);
    if (!position) return;
    const { geometry } = this.object,
      rows = position.shape[0];
    upload(geometry, "position", position.values, 3);
    upload(geometry, "value", tint?.values ?? new Float32Array(rows), 1);
    geometry.setDrawRange(0, rows);
    this.range.value.set(tint?.scale.low ?? 0, tint?.scale.span ?? 0);
    // Fewer balls are drawn larger, to fill the same space.
    this.radius.value =
      (1.3 * this.drawing.radius * this.viewport.world.scale.x) / Math.cbrt(share) ||
      Math.max(0.03 / rows ** 0.25, 0.002);
    if (links) this.links.show(position.values, links.values, 0);
  }
}
