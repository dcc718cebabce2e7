# The last run of the default weights, which started from earlier ones (see the model card):
#   spfnet train NYU_TRAIN_FOLDER --weights START --config config/train.yaml --out run
seed: 33
steps: 2400
batch: 4                 # samples in a step, over all processes
crop: 384                # side of a sample, in output pixels; the deep layers overfit to 128
learning_rate: 0.0002    # at its peak; it falls to zero over the last two thirds of the steps
generated_share: 0.95    # of samples that are generated scenes, textured with the data's colour
room_share: 0.55         # of generated scenes that are rendered rooms, and not flat shapes
bicubic_share: 0.0       # of simulated samples that follow the paper's protocol, not a ToF sensor
rough_share: 0.7         # of simulated ToF samples with fat, wavy, shifted outlines; half that if fine
ringing_share: 0.22      # of those with a scale of 3 or more: they overshoot at edges in brightness
edge_doubt: 3            # pixels round the data's depth edges that teach nothing; NYU's are ragged
exact_depth: false       # true for rendered data: its depth is neither resampled nor sharpened
flying_cost: 9           # of being sure of a point in mid-air, against any other mistake
distillation: 0.1        # weight of the teachers' term
teachers: rooms          # their true normals and objects; or models, which needs the train extra
reuse: 4                 # steps that each batch serves, mirrored and turned; 1 where workers keep up
border: 8                # pixels cut from frames with no sensor image; NYU's colour has a white rim
validation_share: 0.04   # the last frames by name, set aside to choose the best weights
validation_samples: 240
validate_every: 2400     # steps; a checkpoint is written each time
workers: 0               # processes that make samples; auto takes all cores but one
precision: bfloat16      # or float32, or float16; auto is mixed on CUDA and float32 on a CPU
compile: true            # torch.compile for the input and the loss; needs a C++ compiler
data_credit: "NYU Depth v2, frames 0-999 (Silberman, Hoiem, Kohli, Fergus, ECCV 2012)"
architecture:            # channels at 1/4, 1/8 and 1/16 size and in each prior
  model: spfnet_d_dense  # without this line, it is the model of weight formats 1 and 2
  fine: 48
  middle: 64
  coarse: 80
  prior: 8
  blocks: 2              # residual blocks at 1/16 size, and again at 1/8
  app_ope: true          # false leaves out the priors, APP and OPE
