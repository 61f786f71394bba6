# A polynomial through 24 points. Too low a degree or too much penalty underfits, and a high
# degree with no penalty overfits. See fit.png and curves.png in any of the run folders.
data: {source: price_curve, rows: 80, split: [0.3, 0.5, 0.2]}
model: {kind: linear}
sweep:
  model.degree: [1, 2, 3, 5, 8, 12]
  regularization.l2: [0, 0.001, 0.01, 0.1, 1, 10, 100]
