# An L1 penalty, which sets most weights to exactly 0.
#
# Trains on mnist_5k, 5,000 real MNIST digits. For all 70,000, add --set data.source=mnist
extends: mnist_baseline.yaml
regularization:
  l1: 0.3
