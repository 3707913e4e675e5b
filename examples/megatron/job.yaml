# Pre-trains Llama 2 7B with Megatron-LM, in the layout that the planner finds fastest.
#
#   muster plan job.yaml --where any
#   muster run job.yaml --where ssh/lab
#
# It trains on made-up tokens. Real ones must lie on a shared disk, where rank 0 indexes them for
# all. Put that in `mounts`, and set DATA to
#
#   --data-path /data/corpus --tokenizer-type Llama2Tokenizer --tokenizer-model /data/tokenizer.model
#
# This needs GPUs, and has not been run on any.
name: llama2-7b
nodes: 2
gpus: H100:8
image: nvcr.io/nvidia/pytorch:25.11-py3
setup: |
  [ ! -d /opt/Megatron-LM ] || ln -sf /opt/Megatron-LM . # As ../infrastructure/trainer has it.
  [ -d Megatron-LM ] ||
    git clone --depth 1 --branch core_v0.16.1 https://github.com/NVIDIA/Megatron-LM
  make -C Megatron-LM/megatron/core/datasets
launcher: torch
run: bash pretrain.sh
env:
  CUDA_DEVICE_MAX_CONNECTIONS: 1 # Megatron demands it for tensor and context parallelism.
  DATA: --mock-data --tokenizer-type NullTokenizer --vocab-size 31999
model: {name: llama-2-7b, seq_len: 4096, global_batch: 1024, tokens: 10B}
recovery: {grace: 5m}
