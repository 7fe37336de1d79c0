dt: 0.02
domain: {min: [0, 0, 0], max: [0.4, 0.12, 0.32]}
bodies:
  - {name: raft, shape: {box: {size: [0.08, 0.08, 0.03]}}, position: [0.06, 0.06, 0.09], density: 400}
  - {name: stone, shape: {sphere: {radius: 0.025}}, position: [0.34, 0.06, 0.1], density: 2000}
  - {name: bob, shape: {sphere: {radius: 0.035}}, position: [0.27, 0.06, 0.27], density: 50}
  - {name: gate, shape: {box: {size: [0.02, 0.12, 0.06]}}, path: {position: ["0.15 + 0.02 * sin(6 * t)", "0.06", "0.03"]}}
liquids: [{name: water, method: position_based, spacing: 0.02, fill: [{box: {min: [0, 0, 0], max: [0.14, 0.12, 0.06]}}]}]
mpm:
  cell_size: 0.04
  materials: [{name: sand, sand: {youngs_modulus: 3e4}, fill: [{box: {min: [0.28, 0, 0], max: [0.4, 0.12, 0.06]}}]}]
grid_fluid: {name: air, cells: [10, 4, 8], viscosity: 0.05, walls: {z_max: {no_slip: {velocity: [1, 0, 0]}}}}
ropes: [{name: rope, start: [0.12, 0.06, 0.3], end: [0.235, 0.06, 0.27], points: 6, pins: [0], ties: [{body: bob, points: [5]}]}]
cloths: [{name: sheet, rectangle: {origin: [0.02, 0.02, 0.14], u: [0.08, 0, 0], v: [0, 0.08, 0], points: [4, 4]}}]
