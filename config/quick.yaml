# The paper's five experiments, small enough for a laptop. `make demo` runs this.
# Keys left out have the values of config.yaml, as has an experiment without a draw or a grid.

results: results/quick

data:
  points: 256

model:
  width: 32

training:
  learning_rate: 3e-3 # at 1e-3 so narrow a model barely overfits, and there is no gap to predict

experiments:
  random:
    runs: 20

  modes_narrow:
    seeds: 3

  modes_wide:
    seeds: 3

  depth1:
    grid:
      modes: [13, 17, 21, 25, 29, 33, 37, 39]
    fixed: {depth: 1, kernel: none, weight_decay: 0.02}
    correlate: scaling
    p: [2, 2.5, 4, 8, 20, inf]
    q: [1, 2, 4, 8, inf]
    table: table2
    figure: figure5
    panels: [[2, 2], [4, 4], [8, 8], [inf, inf]]

  depth2:
    grid:
      modes: [13, 17, 21, 25, 29, 33, 37, 39]
    fixed: {depth: 2, kernel: none, weight_decay: 0.02}
    correlate: scaling
    p: [2, 4, 8, 12, 20, inf]
    q: [1, 2, 4, 8, inf]
    table: table3
    figure: figure5
    panels: [[2, 2], [4, 4], [8, 8], [inf, inf]]
