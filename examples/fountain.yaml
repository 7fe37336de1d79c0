# Five jets, and an overflow in each of two corners.
name: Fountain
dt: 0.02
steps: 150
domain: {min: [-0.4, -0.4, 0], max: [0.4, 0.4, 0.8]}
liquids:
  - name: water
    spacing: 0.008
    max_particles: 90000
    fill: [{box: {min: [-0.4, -0.4, 0], max: [0.4, 0.4, 0.048]}}]
    emitters:
      - {disc: {radius: 0.018}, position: [0, 0, 0.1], direction: [0, 0, 1], speed: 3.2}
      - {disc: &small {radius: 0.012}, position: [0.35, 0, 0.08], direction: [-1, 0.4, 2], speed: 2.4, start: 0.5}
      - {disc: *small, position: [0, 0.35, 0.08], direction: [-0.4, -1, 2], speed: 2.4, start: 0.5}
      - {disc: *small, position: [-0.35, 0, 0.08], direction: [1, -0.4, 2], speed: 2.4, start: 0.5}
      - {disc: *small, position: [0, -0.35, 0.08], direction: [0.4, 1, 2], speed: 2.4, start: 0.5}
    sinks:
      - box: {min: [-0.4, -0.4, 0.054], max: [-0.3, -0.3, 0.2]}
      - box: {min: [0.3, 0.3, 0.054], max: [0.4, 0.4, 0.2]}
bodies:
  - {name: pedestal, shape: {cylinder: {radius: 0.05, length: 0.1}}, position: [0, 0, 0.05], fixed: true}
