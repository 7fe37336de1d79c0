dt: 0.04
ground: {friction: 0.3, restitution: 0.3}
point_masses:
  - name: crane
    points: &points
      - {position: [0, 0, 0.3], fixed: true}
      - {position: [0.5, 0, 0.3]}
      - {position: [0.8, 0.1, 0.1], mass: 2, velocity: [0, 1, 0]}
    rods: &rods [{a: 0, b: 1}]
    springs: &springs [{a: 1, b: 2, stiffness: 40, damping: 0.5}]
  - {name: stiff, points: *points, rods: *rods, springs: *springs, integrator: {method: implicit_euler, substeps: 4}}
  - {name: fine, points: *points, rods: *rods, springs: *springs, integrator: {method: radau5, rtol: 1e-5}}
