# Three ways to keep a network that is far too large from fitting the noise. Early stopping needs
# validation rows, weight decay needs its strength chosen, and Bayesian regularization needs
# neither. See fit.png in each run folder.
data: {source: triangle_wave, rows: 400, split: [0.2, 0.5, 0.3]}
model: {kind: mlp, hidden: [20], activation: tanh}
training: {optimizer: lm, epochs: 300}
variants:
  none: {}
  early_stopping: {early_stopping.patience: 15}
  weight_decay: {regularization.l2: 0.003}
  bayesian: {regularization.bayesian: true}
