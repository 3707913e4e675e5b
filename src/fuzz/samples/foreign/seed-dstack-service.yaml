type: service
name: chat
image: vllm/vllm-openai:v0.11.0
port: 80:8000
model: m
replicas: 1..4
scaling: {metric: rps, target: 10}
probes: [{type: http, url: /health}]
resources: {gpu: {name: L4, count: 1}}
