# The recipe of the weights for the paper's protocol. train.yaml explains the fields.
#   spfnet train NYU_TRAIN_FOLDER --config config/train_bicubic.yaml --out runs/bicubic
seed: 0
steps: 33000
batch: 16
crop: 128
learning_rate: 0.003
generated_share: 0.6
bicubic_share: 0.5
rough_share: 0.0
distillation: 0.02
reuse: 4
border: 8
validation_share: 0.04
validation_samples: 480
validate_every: 2000
workers: 1
precision: bfloat16
compile: true
data_credit: "NYU Depth v2, frames 0-999 (Silberman, Hoiem, Kohli, Fergus, ECCV 2012)"
architecture:
  fine: 32
  middle: 48
  coarse: 64
  prior: 8
  stages: 3
  app_ope: true
  head: step
