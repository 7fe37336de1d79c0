dt: 0.05
seed: 5
equations:
  - name: lorenz
    copies: 20
    parameters: {s: 10}
    copy_parameters: {r: 20 + i}
    variables:
      - {name: x, initial: random(), rate: s * (y - x)}
      - {name: y, initial: 1, rate: x * (r - z) - y}
      - {name: z, initial: 20, rate: x * y - 8 / 3 * z}
    integrator: {method: dopri5, rtol: 1e-7}
  - name: ball
    copies: 3
    coordinates: [{name: z, initial: 0.05 + 0.1 * i, force: -9.81}]
    constraints: [z >= 0]
    restitution: 0.4
    events: [{name: low, formula: z - 0.02, keep: 2}, {name: late, formula: t - 0.62, stop: true}]
  - name: stiff
    variables: [{name: u, initial: 2, rate: v}, {name: v, rate: 100 * (1 - u^2) * v - u}]
    integrator: {method: radau5, rtol: 1e-6}
  - name: bob
    coordinates: [{name: x, initial: 1}, {name: y, force: -9.81}]
    constraints: [x^2 + y^2 = 1]
    integrator: {method: verlet, substeps: 5}
