# gkenap job submit --file examples/job.yaml. Each key is a flag, and flags override the file.
name: finetune
team: vision
compute-type: h100-8
num-nodes: 2
gke-nap-provisioning: spot
image: pytorch/pytorch:2.9.0-cuda12.8-cudnn9-runtime
command: [torchrun, /checkpoints/train.py, --lr, 1e-4]
env:
  NCCL_DEBUG: WARN
secret:
  HF_TOKEN: hugging-face/token
mount:
- gs://my-project-checkpoints:/checkpoints:rw
restarts: 2
time-limit: 12h
