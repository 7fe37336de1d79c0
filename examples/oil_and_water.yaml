# The water starts on top, and sinks through the oil.
name: Oil and water
dt: 0.02
steps: 200
domain: {min: [0, 0, 0], max: [0.4, 0.08, 0.35]}
liquids:
  - name: water
    spacing: 0.005
    fill:
      - box: {min: [0, 0, 0.1], max: [0.2, 0.08, 0.3]}
  - name: oil
    spacing: 0.005
    density: 700
    viscosity: 5e-5
    fill:
      - box: {min: [0, 0, 0], max: [0.4, 0.08, 0.1]}
