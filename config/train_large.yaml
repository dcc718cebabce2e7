# A network of 3.9 million parameters, for a GPU. It has not been run to its end.
# train.yaml explains the fields. It renders its own data, and the same command resumes it:
#   spfnet train --config config/train_large.yaml --out runs/large
# Name a folder of frames too, and their photos texture the scenes in place of painted pictures.
steps: 30000             # meant as ten minutes of an H100 with 16 cores
crop: 512                # after small ones alone, outlines suffer on whole frames
batch: 4                 # each worker holds about 200 MB of batches in /dev/shm
learning_rate: 0.0014
generated_share: 1.0
room_share: 0.55
rough_share: 0.7
ringing_share: 0.22
distillation: 0.2
teachers: rooms
reuse: 4
validation_samples: 256
validate_every: 2000
workers: auto
compile: true
architecture: {model: spfnet_d_dense, fine: 96, middle: 128, coarse: 176, prior: 16, blocks: 3}
