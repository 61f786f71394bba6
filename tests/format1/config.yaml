name: patients
data:
  source: patients.csv
  target: outcome
  split: [0.6, 0.2, 0.2]
  split_seed: 0
  label_noise: 0.0
  standardize: true
model:
  kind: mlp
  activation: relu
  hidden: [4]
  degree: 1
regularization: {l2: 1.0}
training: {optimizer: adam, lr: 0.05, momentum: 0.9, batch_size: 128, epochs: 3, schedule: constant,
  warmup: 0, precision: float32}
seeds: [0, 1, 2]
