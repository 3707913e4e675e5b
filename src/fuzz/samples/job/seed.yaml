x-base: &base {nodes: 2..4, gpus: [A100-80GB:8, none]}
<<: *base
where: [ssh/lab, ec2/us-east-1]
image: "a/b:1"
memory: 64 GiB
mounts: [~/a:/b:ro, "nfs://files/x:/x"]
env: {A: !!str 010}
inputs: {data: {from: "s3://bucket/${A}", mode: mount}}
limits: {budget: "$2,500", time: 1h30m}
recovery: {step_pattern: 'it=(\d+)', signal: usr1}
model: {name: llama-3-8b, tokens: 2B, tp: 2}
run: |
  python train.py
