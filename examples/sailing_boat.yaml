# The wind fills a square sail, which is tied to two yards and pulls the boat across a pond.
name: Sailing boat
dt: 0.02
steps: 110
domain: {min: [0, 0, 0], max: [1.32, 0.36, 0.45]}
liquids:
  - {name: water, spacing: 0.012, fill: [{box: {min: [0, 0, 0], max: [1.32, 0.36, 0.072]}}]}
grid_fluid:
  name: air
  cells: [66, 18, 22]
  walls:
    x_min: {inflow: {velocity: ["2.2 * min(t / 0.3, 1) * min(max((z - 0.08) / 0.04, 0), 1)", "0", "0"]}}
    x_max: {outflow: {}}
    y_min: {free_slip: {}}
    y_max: {free_slip: {}}
    z_max: {free_slip: {}}
  sources: [{sphere: {center: [0.03, 0.195, 0.345], radius: 0.02}, smoke: 1}] # Shows the wind
bodies:
  - name: boat
    position: [0.21, 0.18, 0.054]
    mass: 0.33
    center_of_mass: [-0.02, 0, 0.015] # With ballast
    shape:
      compound:
        parts:
          - shape:
              hull:
                vertices:
                  - [0.12, 0, 0]
                  - [0.03, 0.04, 0]
                  - [0.03, -0.04, 0]
                  - [-0.1, 0.035, 0]
                  - [-0.1, -0.035, 0]
                  - [0.17, 0, 0.05]
                  - [0.1, 0.045, 0.05]
                  - [0.1, -0.045, 0.05]
                  - [0, 0.065, 0.05]
                  - [0, -0.065, 0.05]
                  - [-0.15, 0.05, 0.05]
                  - [-0.15, -0.05, 0.05]
          - {name: rudder, shape: {box: {size: [0.06, 0.006, 0.06]}}, position: [-0.14, 0, 0.005]}
          - {shape: {cylinder: {radius: 0.004, length: 0.29}}, position: [0, 0, 0.15]}
          - {shape: &yard {box: {size: [0.005, 0.18, 0.005]}}, position: [0.006, 0, 0.27]}
          - {shape: *yard, position: [0.006, 0, 0.09]}
cloths:
  - name: sail
    rectangle: {origin: [0.222, 0.09, 0.144], u: [0, 0.18, 0], v: [0, 0, 0.18], points: [13, 13]}
    area_density: 0.1
    stretch_stiffness: 50
    ties: [{body: boat, points: [0, 12, 156, 159, 162, 165, 168]}]
