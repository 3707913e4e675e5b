type: task
name: tune
nodes: 2
image: example/trainer:1
working_dir: /work
repos: [.]
env:
  - WANDB_KEY
  - SIZE=7
  - HUB=${{ secrets.hub_token }}
commands:
  - tensorboard --logdir . &
  - torchrun --nnodes $DSTACK_NODES_NUM train.py
ports: [6006]
backends: [aws]
regions: [us-east-1, us-west-2]
spot_policy: spot
max_duration: 1w
stop_duration: 120
retry: {on_events: [error]}
tags: {team: nlp}
resources:
  gpu: nvidia:A100,H100:80GB..:4
  cpu: x86:16..
  memory: 200GB..
  disk: {size: 1TB..2TB}
  shm_size: 24GB
