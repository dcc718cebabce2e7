steps: 42
validate_every: 40
batch: 2
crop: 32
border: 0
workers: 0
validation_samples: 4
architecture: {model: spfnet_d_dense, fine: 4, middle: 4, coarse: 4, prior: 2, blocks: 1}
