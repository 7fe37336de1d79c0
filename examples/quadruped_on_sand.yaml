# A four-legged robot drops on dry sand and trots across it, kicking it back.
# One motor turns a crank at each hip. A rod guides the top of each leg, so that its foot goes round an oval.
name: A quadruped on sand
dt: 0.02
steps: 120
domain: {min: [0, -0.15, 0], max: [0.85, 0.15, 0.3], friction: 0.6}
mpm:
  cell_size: 0.0125
  materials:
    - name: sand
      density: 1600
      sand: {youngs_modulus: 5e5, friction_degrees: 35}
      fill: [{box: {min: [0, -0.15, 0], max: [0.85, 0.15, 0.05]}}]
bodies:
  - name: trunk
    position: [0.2, 0, 0.2]
    mass: 0.4
    center_of_mass: [0, 0, 0]
    shape:
      compound:
        parts:
          - {shape: {box: {size: [0.26, 0.1, 0.05]}}}
          - {shape: {box: {size: [0.06, 0.05, 0.04]}}, position: [0.145, 0, 0.04]}
  - name: crank1
    position: [0.3, 0.056, 0.1775]
    mass: 0.01
    collision_mask: 0
    shape: &crank {capsule: {radius: 0.006, length: 0.015}}
  - {name: crank2, position: [0.3, -0.056, 0.1925], mass: 0.01, collision_mask: 0, shape: *crank}
  - {name: crank3, position: [0.1, 0.056, 0.1925], mass: 0.01, collision_mask: 0, shape: *crank}
  - {name: crank4, position: [0.1, -0.056, 0.1775], mass: 0.01, collision_mask: 0, shape: *crank}
  - name: leg1
    position: [0.3, 0.072, 0.17]
    mass: 0.03
    friction: 0.9
    shape: &leg
      compound:
        parts:
          - {shape: {capsule: {radius: 0.007, length: 0.14}}, position: [0, 0, -0.02]}
          - {shape: {sphere: {radius: 0.024}}, position: [0, 0, -0.09]}
  - {name: leg2, position: [0.3, -0.072, 0.2], mass: 0.03, friction: 0.9, shape: *leg}
  - {name: leg3, position: [0.1, 0.072, 0.2], mass: 0.03, friction: 0.9, shape: *leg}
  - {name: leg4, position: [0.1, -0.072, 0.17], mass: 0.03, friction: 0.9, shape: *leg}
joints:
  - {name: drive, a: crank1, b: trunk, anchor: [0.3, 0.056, 0.185], hinge: {axis: [0, 1, 0], motor: {speed: 9, max_torque: 1}}}
  - {a: crank2, b: trunk, anchor: [0.3, -0.056, 0.185], hinge: &geared {axis: [0, 1, 0], mimic: {joint: drive}}}
  - {a: crank3, b: trunk, anchor: [0.1, 0.056, 0.185], hinge: *geared}
  - {a: crank4, b: trunk, anchor: [0.1, -0.056, 0.185], hinge: *geared}
  - {a: leg1, b: crank1, hinge: {axis: [0, 1, 0]}}
  - {a: leg2, b: crank2, hinge: {axis: [0, 1, 0]}}
  - {a: leg3, b: crank3, hinge: {axis: [0, 1, 0]}}
  - {a: leg4, b: crank4, hinge: {axis: [0, 1, 0]}}
  - {a: leg1, b: trunk, anchor: [0.3, 0.072, 0.22], distance: {anchor_b: [0.2, 0.072, 0.235]}}
  - {a: leg2, b: trunk, anchor: [0.3, -0.072, 0.25], distance: {anchor_b: [0.2, -0.072, 0.235]}}
  - {a: leg3, b: trunk, anchor: [0.1, 0.072, 0.25], distance: {anchor_b: [0.2, 0.072, 0.235]}}
  - {a: leg4, b: trunk, anchor: [0.1, -0.072, 0.22], distance: {anchor_b: [0.2, -0.072, 0.235]}}
