name: tune llama
num_nodes: 2
workdir: .
resources:
  accelerators: {A10g:4, H100:8, K80:1}
  cpus: 32+
  memory: 64GB+
  disk_size: 512
  use_spot: True
  ports: [8000, 9000-9002]
  labels: {team: nlp}
  job_recovery: {max_restarts_on_errors: 2}
  any_of:
    - infra: aws/us-east-1
    - infra: aws/*/us-west-2b
envs:
  DEBUG: yes
  QUOTED: "yes"
  SIZE: 7
  MASTER_PORT: 29500
secrets:
  HF_TOKEN: ""
file_mounts:
  /data/${SIZE}b: s3://corpus/llama-$SIZE
setup: pip install -r requirements.txt
run: |
  torchrun --nnodes $SKYPILOT_NUM_NODES train.py
