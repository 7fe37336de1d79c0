# One cup is lifted and tipped over another, which stands free on the floor.
name: Pouring
dt: 0.02
steps: 200
domain: {min: [-0.25, -0.12, 0], max: [0.15, 0.12, 0.4], friction: 0.5}
liquids:
  - {name: water, spacing: 0.004, fill: [{cylinder: {base: [-0.15, 0, 0], radius: 0.05, height: 0.07}}]}
bodies:
  - {name: glass, shape: &cup {mesh: {file: meshes/cup.stl}}, density: 2500}
  - name: jug
    shape: *cup
    path:
      position: ["-0.15 + 0.035 * min(max(t - 1.65, 0), 1)", "0", "0.09 * (1 - cos(pi * min(t, 1)))"]
      axis: [0, 1, 0]
      degrees: "min(max(45 * (t - 0.4), 0), 110)"
