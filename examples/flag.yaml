# A flag on a pole, in a gusty wind.
name: Flag
dt: 0.02
steps: 200
domain: {min: [-0.3, -0.6, 0], max: [1.3, 0.6, 1.7]}
bodies:
  - {name: pole, fixed: true, position: [-0.025, 0, 0.8], shape: {cylinder: {radius: 0.015, length: 1.6}}}
cloths:
  - name: flag
    rectangle: {origin: [0, 0, 0.95], u: [0, 0, 0.6], v: [0.9, 0, 0], points: [31, 46]}
    area_density: 0.08
    pins: [0, 6, 12, 18, 24, 30]
    wind: [8, 0, 0]
    gusts: 0.25
