# SPFNet-D at the paper's size, with the paper's crop and rate. It needs a GPU, and has not been
# run to its end. train.yaml explains the fields, and docs/research/models.md the model.
#   spfnet train NYU_TRAIN_FOLDER --config config/train_full.yaml --out runs/full
steps: 200000
batch: 1
crop: 256
learning_rate: 0.0001
generated_share: 0.0
bicubic_share: 1.0       # the paper's protocol; for a real sensor take 0
distillation: 0.02
validation_samples: 80
validate_every: 2000
workers: 2
data_credit: "NYU Depth v2, frames 0-999 (Silberman, Hoiem, Kohli, Fergus, ECCV 2012)"
architecture:
  model: spfnet_d_full
  width: 42              # 6 is the size of SPFNet-T
  scale: 8               # 2, 4, 8, 16 or 32: the layers are built for one
