# An AMI with Horovod built in, and nodes that start from it:
#   muster apply horovod-ami.yaml && muster run ../horovod/job.yaml --where pool/horovod
#
# To copy a machine that you have set up by hand, write `from: pool/NAME` for `gpus` and `setup`.
kind: image
name: horovod
where: ec2/us-east-1
gpus: A10G:1
setup: |
  sudo apt-get update && sudo apt-get install -y cmake libopenmpi-dev
  pip install --target /tmp/uv uv
  /tmp/uv/bin/uv venv --seed --python 3.10 ~/horovod
  echo 'source ~/horovod/bin/activate' | sudo tee -a /opt/pytorch/bin/activate  # Where jobs start.
  source ~/horovod/bin/activate
  pip install "torch==2.0.1" "numpy<2" "setuptools<70" wheel
  HOROVOD_WITH_PYTORCH=1 pip install --no-build-isolation horovod==0.28.1
---
kind: pool
name: horovod
where: ec2/us-east-1
image: {ref: horovod}
gpus: A10G:1
nodes: 0..4
