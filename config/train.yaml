# The last run of the default weights, which started from an earlier one (see the model card):
#   spfnet train NYU_TRAIN_FOLDER --weights START --config config/train.yaml --out run
seed: 8
steps: 16000
batch: 8                 # samples in a step, over all processes
crop: 128                # side of a sample, in output pixels
learning_rate: 0.0004    # at its peak; it falls to zero over the last two thirds of the steps
generated_share: 0.92    # of samples that are generated scenes, textured with the data's colour
room_share: 0.5          # of generated scenes that are rendered rooms, and not flat shapes
bicubic_share: 0.0       # of simulated samples that follow the paper's protocol, not a ToF sensor
rough_share: 0.62        # of simulated ToF samples whose outlines are fat, wavy and shifted
ringing_share: 0.06      # of them whose readings overshoot at edges in brightness
edge_doubt: 3            # pixels round the data's depth edges that teach nothing; NYU's are ragged
flying_cost: 8           # of being sure of a point in mid-air, against any other mistake
distillation: 0.2        # weight of the teachers' term
teachers: rooms          # their true normals and objects; or models, which needs the train extra
reuse: 4                 # steps that each batch serves, mirrored; 1 where workers keep up
border: 8                # pixels cut from frames with no sensor image; NYU's colour has a white rim
validation_share: 0.04   # the last frames by name, set aside to choose the best weights
validation_samples: 192
validate_every: 1000     # steps; a checkpoint is written each time
workers: 0               # processes that make samples; auto takes all cores but one
precision: bfloat16      # or float32, or float16; auto is mixed on CUDA and float32 on a CPU
compile: true            # torch.compile for the loss; needs a C++ compiler
data_credit: "NYU Depth v2, frames 0-999 (Silberman, Hoiem, Kohli, Fergus, ECCV 2012)"
architecture:            # channels at 1/4, 1/8 and 1/16 size and in each prior; stages at 1/8
  fine: 32
  middle: 48
  coarse: 64
  prior: 8
  stages: 1
  plain_stages: 2        # further ones, without APP and OPE
  app_ope: true          # false leaves each stage only its residual block
  coarse_priors: true    # the priors, APP and OPE at 1/16 size; 1/8 without this line
  head: layers           # step, which an architecture without this line gets, reaches half as far
