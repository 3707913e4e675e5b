# Serves what job.yaml has trained.
#
#   muster apply service.yaml
#   muster call storyteller -d '{"prompt": "The keeper"}'
#   muster destroy service.yaml
kind: service
name: storyteller
where: local # On a cloud, also give `gpus` and an `image` that has PyTorch.
weights: {run: quickstart}
workdir: .
run: ./torch-python serve.py
env: {OMP_NUM_THREADS: 1}
expires: 1d
