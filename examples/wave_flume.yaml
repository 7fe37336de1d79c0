# A piston makes waves of 0.8 s, which pass three gauges and break on a beach.
# Wavemaker theory gives them a height of 40 mm. Plot the gauges with --out gauges.csv.
name: Wave flume
dt: 0.02
steps: 300
domain: {min: [0, 0, 0], max: [3, 0.08, 0.34]}
liquids:
  - {name: water, spacing: 0.01, fill: [{box: {min: [0.1, 0, 0], max: [3, 0.08, 0.2]}}]}
bodies:
  - name: piston
    shape: {box: {size: [0.08, 0.08, 0.34]}}
    path: {position: ["0.06 + 0.015 * min(t / 0.8, 1) * sin(2 * pi * t / 0.8)", "0.04", "0.17"]}
  - name: beach
    fixed: true
    shape: {hull: {vertices: [1.7, 0, 0, 3, 0, 0, 3, 0, 0.26, 1.7, 0.08, 0, 3, 0.08, 0, 3, 0.08, 0.26]}}
probes:
  - {name: near, surface_height: {position: [0.6, 0.04, 0]}}
  - {name: far, surface_height: {position: [1.5, 0.04, 0]}}
  - {name: surf, surface_height: {position: [2.4, 0.04, 0]}}
