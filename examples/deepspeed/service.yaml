# Serves what llama3-8b.yaml has trained, behind vLLM's OpenAI-style API.
#
#   muster apply service.yaml
#   muster call llama -d '{"model": "llama", "prompt": "Once upon a time"}'
#   muster destroy service.yaml
kind: service
name: llama
where: sagemaker/us-east-1 # `muster plan` gives the place and the GPUs for each other cloud.
gpus: L40S:1
replicas: 1..4
image: vllm/vllm-openai:v0.11.0
weights: {run: llama3-8b}
run: >
  exec vllm serve "$MUSTER_WEIGHTS_DIR" --host 127.0.0.1 --port "$PORT"
  --served-model-name llama --max-model-len 8192 --max-num-seqs 16
predict: /v1/completions
model: llama-3-8b
context: 8192
expires: 1d
