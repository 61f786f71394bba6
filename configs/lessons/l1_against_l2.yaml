# As the penalty grows, L1 sets coefficients to exactly 0, one after another, while L2 shrinks
# them all together. See paths.png in any of the run folders.
data: {source: diabetes}
model: {kind: linear}
variants:
  lasso: {regularization.l2: 0}
  ridge: {regularization.l1: 0}
sweep:
  regularization.l1: {from: 3, to: 30000, steps: 17, log: true}
  regularization.l2: {from: 1, to: 10000, steps: 17, log: true}
