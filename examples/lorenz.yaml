# Copies that start almost together spread over the attractor.
name: Lorenz attractor
dt: 0.05
steps: 400
equations:
  - name: air
    copies: 20000
    parameters: {sigma: 10, rho: 28, beta: 8/3}
    variables:
      - {name: x, initial: 1 + random(), rate: sigma * (y - x)}
      - {name: y, initial: 1 + random(), rate: x * (rho - z) - y}
      - {name: z, initial: 1 + random(), rate: x * y - beta * z}
    integrator: {method: rk4, substeps: 10}
