# A blade on a path cuts a furrow. `--arrays coupling_force --jsonl` prints the force that this takes.
name: Plough in sand
dt: 0.02
steps: 100
domain: {min: [0, 0, 0], max: [0.8, 0.32, 0.3], friction: 0.6}
mpm:
  cell_size: 0.0125
  materials:
    - {name: sand, density: 1600, sand: {youngs_modulus: 3e5}, fill: [{box: {min: [0, 0, 0], max: [0.8, 0.32, 0.075]}}]}
bodies:
  - name: plough
    friction: 0.3
    path: {position: ["0.1 + 0.3 * t", "0.16", "max(0.08 - 0.2 * t, 0.025)"]}
    shape:
      hull: {vertices: [0.06, 0, 0, -0.03, 0.045, 0, -0.03, -0.045, 0, -0.02, 0, 0.12, -0.08, 0.06, 0.12, -0.08, -0.06, 0.12]}
