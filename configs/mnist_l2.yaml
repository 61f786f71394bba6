# An L2 penalty, which keeps the weights small.
#
# Trains on mnist_5k, 5,000 real MNIST digits. For all 70,000, add --set data.source=mnist
extends: mnist_baseline.yaml
regularization:
  l2: 3
