# Fine-tunes Llama 3 8B with DeepSpeed ZeRO-3 on 32 A100s.
#
#   muster plan llama3-8b.yaml --where any
#   muster run llama3-8b.yaml --where ssh/lab
#
# SageMaker pulls only from ECR: for it, push the `image` there, or delete that line for AWS's own.
#
# To train on your own text, add `--input data=s3://BUCKET/FOLDER`. Where the model does not fit,
# `--env CONFIG=llama-offload.json` moves the optimizer and the weights to the hosts' memory.
name: llama3-8b
nodes: 4
gpus: A100-80GB:8
image: pytorch/pytorch:2.9.0-cuda12.8-cudnn9-devel # DeepSpeed compiles its kernels.
setup: pip install -r requirements.txt
run: >
  deepspeed --hostfile $MUSTER_HOSTFILE train.py --deepspeed_config $CONFIG
  --model meta-llama/Meta-Llama-3-8B --seq_len $MUSTER_SEQ_LEN --steps $MUSTER_TRAIN_STEPS
  --save_every 200
env: {CONFIG: llama.json}
secrets: [HF_TOKEN]
model: {name: llama-3-8b, seq_len: 4096, steps: 1000, activation_checkpointing: full}
