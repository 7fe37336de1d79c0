# A boat is let go with a heel of 25 degrees. It rights itself, and its rolling makes waves.
name: Rolling boat
dt: 0.02
steps: 150
domain: {min: [0, 0, 0], max: [0.48, 0.72, 0.3]}
liquids:
  - {name: water, spacing: 0.008, fill: [{box: {min: [0, 0, 0], max: [0.48, 0.72, 0.096]}}]}
bodies:
  - name: boat
    shape: {mesh: {file: meshes/boat.obj}}
    position: [0.24, 0.36, 0.115]
    rotation: {axis: [1, 0, 0], degrees: 25}
    density: 400
