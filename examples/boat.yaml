# A boat lies in shallow water when the dam behind it breaks.
name: Boat in a dam break
dt: 0.02
steps: 150
domain: {min: [0, 0, 0], max: [1.4, 0.36, 0.6]}
liquids:
  - name: water
    spacing: 0.012
    fill:
      - box: {min: [0, 0, 0], max: [0.3, 0.36, 0.22]}
      - box: {min: [0, 0, 0], max: [1.4, 0.36, 0.084]}
bodies:
  - {name: boat, shape: {mesh: {file: meshes/boat.obj}}, position: [0.65, 0.18, 0.09], density: 400}
