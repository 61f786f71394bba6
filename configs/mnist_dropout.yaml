# Dropout on the pixels and on the hidden units.
#
# Trains on mnist_5k, 5,000 real MNIST digits. For all 70,000, add --set data.source=mnist
extends: mnist_baseline.yaml
regularization:
  dropout: {input: 0.2, hidden: 0.5}
