# A whole study in seconds.
data: {points: 32, correlation_length: 0.6, train: 24, test: 8, holdout: 8}
model: {width: 4, modes: 4}
training: {epochs: 2, batch_size: 8}
analysis: {resamples: 100, permutations: 100}
rademacher: null
experiments:
  random:
    runs: 3
    draw: {modes: [3, 5], kernel: [1, 3], weight_decay: [0, 0.5]}
    table: table1
    figure: figure3
