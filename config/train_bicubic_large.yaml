# The paper's protocol at the size of train_large.yaml, whose notes hold here too.
#   spfnet train --config config/train_bicubic_large.yaml --out runs/bicubic_large
steps: 30000
batch: 64
learning_rate: 0.002
generated_share: 1.0
room_share: 0.5
bicubic_share: 1.0
distillation: 0.02
teachers: rooms
reuse: 4
validation_samples: 256
validate_every: 2000
workers: auto
compile: true
architecture: {fine: 96, middle: 144, coarse: 192, prior: 16, stages: 5, coarse_priors: true, head: step}
