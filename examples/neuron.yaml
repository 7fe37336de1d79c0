# A chattering cell of the cortex, which fires in bursts while a current flows (Izhikevich 2003, "Simple model of
# spiking neurons"). Its time is in ms, and v is in mV.
name: A neuron that fires in bursts
dt: 0.1
steps: 3000
equations:
  - name: cell
    parameters: {a: 0.02, b: 0.2, c: -50, d: 2, drive: 10}
    definitions: {current: "if(20 < t < 250, drive, 0)"}
    variables:
      - {name: v, initial: -70, rate: 0.04 * v^2 + 5 * v + 140 - u + current}
      - {name: u, initial: -70 * b, rate: a * (b * v - u)}
    events:
      - {name: spike, formula: v >= 30, set: {v: c, u: u + d}, keep: 50}
