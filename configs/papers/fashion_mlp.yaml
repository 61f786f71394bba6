# The Fashion-MNIST README's MLP, with no regularizer.
data: {source: fashion_mnist, split: [1, 0, 0]}
model: {kind: mlp, hidden: [256, 128, 100]}
training: {epochs: 20, schedule: cosine}
seeds: 4
