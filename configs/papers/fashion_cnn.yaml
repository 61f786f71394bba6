# The Fashion-MNIST README's two convolutions with pooling, without and with batch norm. For a GPU.
# The training settings are starting values, which have not been tuned.
data: {source: fashion_mnist, split: [1, 0, 0]}
model: {kind: cnn, channels: [32, 64], kernel: 5, hidden: [1024]}
regularization: {dropout: [0, 0, 0.4]}
training: {epochs: 30, schedule: cosine}
seeds: 5
variants:
  plain: {}
  batch_norm: {model.norm: batch, regularization.dropout: [0.25, 0.25, 0.5]}
