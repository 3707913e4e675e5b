# Trains from a Python package on Vertex AI, and leaves the model in a bucket.
#
#   muster apply ../infrastructure/bucket.yaml
#   muster run job.yaml --outputs gs://my-team-training/model
#   muster top trainer
#
# `--where local --gpus any:1,none` rehearses it.
name: trainer
where: vertex/us-central1
gpus: L4:1
vertex: {package: trainer}
run: python3 -m trainer.task --steps 200000 # Long enough for `top` to judge the GPU.
limits: {budget: 5, idle: 10m}
