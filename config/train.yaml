# The recipe of the shipped weights:
#   spfnet train NYU_TRAIN_FOLDER --config config/train.yaml --out runs/default
seed: 0
steps: 30000
batch: 12
crop: 128                # side of a sample, in output pixels
learning_rate: 0.003     # at its peak; it falls to zero over the last 60 % of the steps
generated_share: 0.65    # of samples that are generated scenes, textured with the data's colour
border: 8                # pixels cut from each side of every frame; NYU's colour has a white rim
validation_share: 0.04   # the last frames by name, set aside to choose the best weights
validation_samples: 480
validate_every: 2000     # steps; a checkpoint is written each time
workers: 1               # processes that make samples
bfloat16: true           # mixed precision; slow on a CPU that lacks it
compile: true            # torch.compile; needs a C++ compiler
data_credit: "NYU Depth v2, frames 0-999 (Silberman, Hoiem, Kohli, Fergus, ECCV 2012)"
architecture:            # channels at 1/4, 1/8 and 1/16 size and in each prior; APP-OPE stages
  fine: 32
  middle: 48
  coarse: 64
  prior: 8
  stages: 3
