# Augmentation, a little L2 and dropout, and early stopping together.
#
# Trains on mnist_5k, 5,000 real MNIST digits. For all 70,000, add --set data.source=mnist
extends: mnist_baseline.yaml
regularization:
  l2: 0.3
  dropout: 0.2
augmentation: {rotate: 10, shift: 0.1, scale: 0.1}
early_stopping:
  patience: 10
