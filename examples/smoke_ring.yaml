# A short puff through a round hole in the floor rolls up into a ring. Try --camera 24,40.
name: Smoke ring
dt: 0.02
steps: 130
domain: {min: [-0.2, -0.2, 0], max: [0.2, 0.2, 0.7]}
grid_fluid:
  name: air
  cells: [64, 64, 112]
  walls:
    z_min:
      inflow:
        velocity: [0, 0, "0.5 * (1 + tanh(300 * (0.07 - sqrt(x^2 + y^2)))) * sin(pi * min(t / 0.15, 1))"]
    z_max: {outflow: {}}
  sources:
    - {cylinder: {base: [0, 0, 0], radius: 0.08, inner_radius: 0.062, height: 0.012}, smoke: 1, start: 0.02, stop: 0.11}
