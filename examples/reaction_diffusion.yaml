# Two chemicals react and diffuse, and a few seeds grow into a maze (Gray and Scott's model; Pearson 1993, "Complex
# patterns in a simple system").
name: A pattern from reaction and diffusion
dt: 50
steps: 120
equations:
  - name: dish
    parameters: {n: 128, feed: 0.037, kill: 0.06, du: 0.2, dv: 0.1}
    definitions:
      reaction: u * v^2
      seeds: mod(j + 20, 53) < 8 and mod(k + j / 3 + 30, 71) < 8
    variables:
      - name: v
        size: [n, n]
        periodic: true
        initial: if(seeds, 0.25 + 0.1 * random(), 0)
        rate: dv * (v[j-1, k] + v[j+1, k] + v[j, k-1] + v[j, k+1] - 4 * v) + reaction - (feed + kill) * v
      - name: u
        size: [n, n]
        periodic: true
        initial: if(seeds, 0.5, 1)
        rate: du * (u[j-1, k] + u[j+1, k] + u[j, k-1] + u[j, k+1] - 4 * u) - reaction + feed * (1 - u)
    integrator: {rtol: 1e-4, atol: 1e-6}
