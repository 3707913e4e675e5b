name: chat
service:
  readiness_probe:
    path: /v1/chat/completions
    initial_delay_seconds: 600
    post_data: {model: m, max_tokens: 1}
  replica_policy: {min_replicas: 1, max_replicas: 3, target_qps_per_replica: 2}
resources:
  accelerators: {L4: 1}
  ports: 8081
  image_id: docker:vllm/vllm-openai:v0.11.0
run: vllm serve m --port 8081
