# A rubber skin full of water falls on the floor, flattens until it tears, and lets the water out.
name: Water balloon
dt: 0.005
steps: 100
domain: {min: [-0.25, -0.25, 0], max: [0.25, 0.25, 0.4], friction: 0.5}
liquids:
  - {name: water, spacing: 0.004, fill: [{sphere: {center: [0, 0, 0.3], radius: 0.058}, velocity: [0, 0, -1]}]}
cloths:
  - name: balloon
    mesh: {file: meshes/balloon.obj, scale: 0.06, offset: [0, 0, 0.3]}
    velocity: [0, 0, -1]
    area_density: 0.2
    stretch_stiffness: 150
    tear_strain: 0.5
