# Simard et al. (2003): 784-800-10 on all of MNIST, with no, affine and elastic distortions.
data: {source: mnist, split: [1, 0, 0]}
model: {kind: mlp, hidden: [800]}
training: {schedule: cosine}
seeds: 3
variants:
  none: {training.epochs: 25}
  affine: {augmentation: {rotate: 10, scale: 0.1, shear: 10, shift: 0.05}, training.epochs: 120}
  elastic: {augmentation.elastic: {alpha: 34, sigma: 4}, training.epochs: 240}
