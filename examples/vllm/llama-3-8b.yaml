# Llama 3 8B behind vLLM's OpenAI-style API.
#
#   muster plan llama-3-8b.yaml
#   muster apply llama-3-8b.yaml
#   muster call llama -d '{"model": "llama", "prompt": "Once upon a time", "stream": true}'
kind: service
name: llama
where: sagemaker/us-east-1 # Or vertex/us-central1, or azureml/eastus with a GPU that Azure has.
gpus: L40S:1
replicas: 1..4
image: vllm/vllm-openai:v0.11.0
weights: s3://my-models/llama-3-8b-instruct # As Hugging Face lays them out; or {run: NAME}.
run: >
  exec vllm serve "$MUSTER_WEIGHTS_DIR" --host 127.0.0.1 --port "$PORT"
  --served-model-name llama --max-model-len 8192 --max-num-seqs 16
predict: /v1/completions
# For `plan`, which checks that the weights and the KV cache fit.
model: llama-3-8b
context: 8192
concurrency: 16
expires: 7d
